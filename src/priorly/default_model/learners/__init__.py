"""The base learners of the default model, each one kind of candidate evidence."""
