"""The graph of stages, their plans, and the code that runs one. Private."""
