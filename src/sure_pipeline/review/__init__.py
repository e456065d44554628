"""Puts people's labels to work: applies them to gated runs, and calibrates or fits a judge on them."""
