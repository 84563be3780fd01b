"""What a cell means: how numbers, dates and blanks are spelt, and how levels match."""
