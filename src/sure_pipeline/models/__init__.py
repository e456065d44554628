"""Pins models to their exact files, loads them, and prepares their inputs: tokens, positions and image features."""
