"""The SURE method."""
