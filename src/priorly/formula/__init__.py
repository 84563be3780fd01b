"""Evidence as an expression, for whatever computes it outside Python."""
