"""Running the stages through DVC or Kubeflow Pipelines. Private."""
