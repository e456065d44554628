"""The records, files, processes and errors that all the other packages share. None of it is public API."""
