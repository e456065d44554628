"""Submits, schedules and follows Kubeflow runs from the user's machine."""
