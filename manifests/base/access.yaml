apiVersion: v1
kind: ServiceAccount
metadata:
  name: sure-pipeline
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: sure-pipeline
rules:
  # The train step, on more than one node.
  - apiGroups: [trainer.kubeflow.org]
    resources: [trainjobs]
    verbs: [create, get, delete]
  # Argo's executor reports each task's result.
  - apiGroups: [argoproj.io]
    resources: [workflowtaskresults]
    verbs: [create, patch]
  # Kubeflow's driver and launcher find their pod, their workflow and the artifact store.
  # A step reads its own pod too, for its image's digest and its pull secrets.
  - apiGroups: [argoproj.io]
    resources: [workflows]
    verbs: [get]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [kfp-launcher]
    verbs: [get]
  - apiGroups: [""]
    resources: [secrets]
    # For an S3 or GCS artifact store, keep its keys in the second, or add the `secretName` that kfp-launcher gives.
    resourceNames: [mlpipeline-minio-artifact, sure-artifact-store]
    verbs: [get]
  # On a multi-user server, the driver asks for cached tasks in the run's name.
  - apiGroups: [pipelines.kubeflow.org]
    resources: [runs]
    verbs: [get, list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: sure-pipeline
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: sure-pipeline
subjects:
  - kind: ServiceAccount
    name: sure-pipeline
