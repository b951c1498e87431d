"""A pose study: its file, its stages, its search over training sets, and its winner."""
