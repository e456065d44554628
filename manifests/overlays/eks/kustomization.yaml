# An EKS GPU node group, and EFS through its CSI driver. The class efs-sc must exist, with access points.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: sure
resources:
  - ../../base
patches:
  - target: {kind: PersistentVolumeClaim}
    patch: '[{"op": "add", "path": "/spec/storageClassName", "value": "efs-sc"}]'
configMapGenerator:
  - name: sure-settings
    behavior: merge
    literals:
      - 'SURE_GPU_NODE_SELECTOR={"node.kubernetes.io/instance-type": "p5.48xlarge"}'
      - 'SURE_GPU_TOLERATIONS=[{"key": "nvidia.com/gpu", "operator": "Exists", "effect": "NoSchedule"}]'
generatorOptions:
  disableNameSuffixHash: true
