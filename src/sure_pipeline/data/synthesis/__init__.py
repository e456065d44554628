"""Requests that a teacher writes: from the policy alone, or from a gate's failures."""
