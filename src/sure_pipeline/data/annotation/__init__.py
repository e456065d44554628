"""Asks the teacher and the base model for what training rows lack. `method/` has the prompts and the checks."""
