"""A model is a prior plus terms, derived by a spec from statistics."""
