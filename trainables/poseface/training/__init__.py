"""The one training loop, and what every method may ask of it."""
