# A GKE GPU pool, and Filestore through its CSI driver.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: sure
resources:
  - ../../base
  - own-volume.yaml
patches:
  - target: {kind: PersistentVolumeClaim}
    patch: '[{"op": "add", "path": "/spec/storageClassName", "value": "standard-rwx"}]'
configMapGenerator:
  - name: sure-settings
    behavior: merge
    literals:
      - 'SURE_GPU_NODE_SELECTOR={"cloud.google.com/gke-accelerator": "nvidia-h100-80gb"}'
      - 'SURE_GPU_TOLERATIONS=[{"key": "nvidia.com/gpu", "operator": "Exists", "effect": "NoSchedule"}]'
generatorOptions:
  disableNameSuffixHash: true
