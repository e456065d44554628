"""Loads the evaluation suites that the gate measures on."""
