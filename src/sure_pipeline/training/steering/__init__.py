"""Moves the line between helping and refusing, in a trained model's weights."""
