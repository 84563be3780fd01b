"""Utilities for every layer: errors, kernels, threads, hashes, records and atomic writing."""
