"""Inference servers that a stage starts, checks and stops itself."""
