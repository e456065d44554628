"""Pins models, loads them, and prepares their inputs: tokens, positions and image features.

To *pin* a model is to tie its name to one exact version of its files. Start at `pins.py`, and then read `loader.py`.
"""
