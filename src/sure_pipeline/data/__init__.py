"""Reads, curates, annotates and validates rows."""
