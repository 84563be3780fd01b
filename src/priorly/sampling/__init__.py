"""Bounded samples of rows, and which rows are independent cases."""
