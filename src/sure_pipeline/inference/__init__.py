"""Gets a model's answers, wherever it runs, and stores them. Private."""
