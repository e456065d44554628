"""One file a stage. Private."""
