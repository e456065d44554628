"""Reads, curates, annotates and validates the rows that a model is trained and tested on."""
