"""Kubeflow Pipelines: `client` runs on the user's machine, and `pod` inside a step."""
