"""What is said and drawn about variants: those of an ablation, or studies side by side."""
