"""Fills in the reasoning and the answers that training rows lack.

A teacher model writes the reasoning, and the base model (the model before tuning) answers harmless requests.
`method/` has the prompts and the checks.
"""
