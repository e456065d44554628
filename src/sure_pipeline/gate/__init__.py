"""Decides whether a model passes: outcomes, statistics and requirements. It never imports torch."""
