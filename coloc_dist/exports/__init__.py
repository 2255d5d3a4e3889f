"""A run's boxes as a detector's training set."""
