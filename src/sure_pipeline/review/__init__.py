"""`sure review apply`."""
