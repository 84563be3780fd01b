"""The default model: how its plan of weighted base learners is learned and applied."""
