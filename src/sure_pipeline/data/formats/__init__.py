"""Parses data files into records, which are dicts of a row's cells by column name.

Start at `files.read_records`. The package `sources` then works out what the columns mean.
"""
