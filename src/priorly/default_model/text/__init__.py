"""Text, by a linear model over words, word pairs and character n-grams."""
