"""Thin commands. Private."""
