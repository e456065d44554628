"""Runs the stages through DVC or Kubeflow Pipelines."""
