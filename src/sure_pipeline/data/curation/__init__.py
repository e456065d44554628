"""Turns the rows of all sources into clean splits. `curate.py` lists the steps."""
