"""One short file a stage, and the code that runs one. Private."""
