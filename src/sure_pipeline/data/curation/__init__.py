"""Turns the rows of all data sources into clean splits. `curate.py` lists the steps."""
