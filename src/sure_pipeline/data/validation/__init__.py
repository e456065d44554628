"""Validates the finished data set."""
