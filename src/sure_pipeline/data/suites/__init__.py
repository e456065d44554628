"""Loads the suites, which are the test sets on which a model is measured before release. Start at `reader.py`.

A suite's rows are called *items*.
"""
