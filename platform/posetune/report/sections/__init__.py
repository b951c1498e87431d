"""Each section is a function from results to blocks, and gives none if its part is absent."""
