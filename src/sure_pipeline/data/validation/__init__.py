"""Checks of the finished data set. Private."""
