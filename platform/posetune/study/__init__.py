"""The study file, its search space, and the stage graph planned from it."""
