"""Validates the finished data set: `data_profile.py` describes it in tables, and `expectations.py` checks those."""
