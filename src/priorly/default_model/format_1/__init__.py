"""Parts that only the models of format 1 have. They score and count rows, and are never planned."""
