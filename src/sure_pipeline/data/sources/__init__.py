"""Converts records of any supported layout into rows."""
