"""Parses data files into records."""
