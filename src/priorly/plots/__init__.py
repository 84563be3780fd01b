"""Figures, drawn with matplotlib's objects: no pyplot, no backend, and no settings changed."""
