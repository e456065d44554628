"""Whether an answer to a utility item is right. Private."""
