"""Kubeflow pipelines, each with its compiled YAML beside it. `make pipelines` compiles them."""
