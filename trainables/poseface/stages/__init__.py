"""The steps of a study. Each reads stored inputs and writes its output to a folder."""
