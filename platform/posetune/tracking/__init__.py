"""Mirrors the store into MLflow."""
