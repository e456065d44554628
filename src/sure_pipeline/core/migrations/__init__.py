"""Upgrades what earlier releases stored, as it is read. No file is rewritten, and no other module knows an old format.

Each function takes parsed JSON or YAML, and returns it in today's format. `tests/fixtures/released` holds a workspace
from each released format.
"""
