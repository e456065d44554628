"""Records, files and errors that every part shares. Private."""
