apiVersion: v1
kind: Namespace
metadata:
  name: sure
  labels:
    # A TrainJob's pods meet `restricted`. Whether those that Kubeflow adds do depends on its installation.
    pod-security.kubernetes.io/enforce: baseline
    pod-security.kubernetes.io/warn: restricted
    pod-security.kubernetes.io/audit: restricted
