"""Faces rendered from a 3D morphable model."""
