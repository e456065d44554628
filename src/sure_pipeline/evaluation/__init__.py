"""Answers of each arm, and their judges. Private."""
