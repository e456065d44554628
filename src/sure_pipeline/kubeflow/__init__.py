"""Clients of Kubeflow Pipelines and Kubeflow Trainer. Private."""
