"""Fitting and predicting on a Dask cluster: each partition is measured where it is, and added."""
