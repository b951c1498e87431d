"""Hyperparameter search for pose-invariant face recognition."""
