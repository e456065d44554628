"""What runs inside a Kubeflow step. The compiled components call the functions in `steps`."""
