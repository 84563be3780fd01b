"""Every kind of input as one form: rows whose columns are read as a schema says."""
