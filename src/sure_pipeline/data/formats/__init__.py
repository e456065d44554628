"""Parses data files into records. `files.read_records` is the way in, and `sources` turns the records into rows."""
