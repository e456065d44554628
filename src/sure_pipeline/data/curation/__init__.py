"""Turns the rows of all sources into clean splits."""
