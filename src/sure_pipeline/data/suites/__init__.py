"""Loads the evaluation suites that the gate measures on. A suite's rows are called items."""
