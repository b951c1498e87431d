"""What is said and drawn about pose sets."""
