"""Gets answers from a local or served model, and caches them."""
