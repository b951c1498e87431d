"""Draws the figures that sections name. Only this needs matplotlib."""
