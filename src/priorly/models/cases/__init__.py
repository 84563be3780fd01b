"""Which training rows are independent of each other, judged from a sample of the distinct ones."""
