"""Pins, families, loading, tokenization and vision features. Private."""
