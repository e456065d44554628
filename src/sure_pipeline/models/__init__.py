"""Loading and prompting models, and the format of their output. Private."""
