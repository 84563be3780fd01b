"""What a fitted model says and why: explanations, importance, intervals and simulation."""
