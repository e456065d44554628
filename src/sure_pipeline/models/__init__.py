"""Model pins, families, loading, tokenization and vision features."""
