"""A search: its settings, the points that it may try, and Optuna's samplers and pruners."""
