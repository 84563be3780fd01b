"""What every layer leans on: errors, kernels, threads, records, and safe writing."""
