"""Model files: their format, its migrations, and changing a file safely."""
