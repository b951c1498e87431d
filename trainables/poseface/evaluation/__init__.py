"""Recognition accuracy and its uncertainty."""
