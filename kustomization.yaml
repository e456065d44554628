# kubectl apply -k .
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

# Where Kubeflow runs your pipelines: `kubeflow` on a standalone installation, else your profile's namespace.
# It must exist. Nothing here changes it.
namespace: "sure"

resources:
  - manifests/base  # Or manifests/overlays/gke, or manifests/overlays/eks.

configMapGenerator:
  # `sure submit` takes the pipeline's name from this one, and expects the two names under `patches` to match it.
  - name: sure-config
    files:  # Add the file that `sure judge calibrate` wrote, for a release.
      - params.yaml
      - policy.yaml
  # Each key becomes an environment variable of every step.
  - name: sure-settings
    behavior: merge
    literals:
      - SURE_PIPELINE=sure
      # These suit a small model on a cluster with no GPU. Remove them for a larger one.
      - SURE_GPUS=0
      - SURE_MEMORY=6Gi
      - SURE_CPUS_PER_GPU=2
      # - SURE_PUSHGATEWAY=http://pushgateway.monitoring:9091

patches:
  - target: {kind: PersistentVolumeClaim, name: sure-workspace}
    patch: |
      - {op: replace, path: /metadata/name, value: sure-workspace}
      - {op: replace, path: /spec/resources/requests/storage, value: 20Gi}
      # One node at a time can use such a volume. Remove this line if runs overlap on several nodes, or train on them.
      - {op: replace, path: /spec/accessModes, value: [ReadWriteOnce]}
  - target: {kind: ConfigMap, name: sure-settings}
    patch: |
      - {op: replace, path: /metadata/name, value: sure-settings}
  - target: {kind: Job, name: sure-own-volume}  # Only the overlay for GKE has it.
    patch: |
      - {op: replace, path: /metadata/name, value: sure-own-volume}

# The pipeline knows the ConfigMaps by these very names.
generatorOptions:
  disableNameSuffixHash: true
