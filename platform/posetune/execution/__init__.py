"""Runs stages and trials on Ray."""
