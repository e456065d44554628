"""Writes the repository's own kustomization.yaml, as `sure init --kubeflow` would in a quickstart workspace."""

from pathlib import Path

from sure_pipeline.kubeflow.client import kustomization
from sure_pipeline.kubeflow.pod.mounts import DEFAULT_NAME

if __name__ == "__main__":
    text = kustomization.render(DEFAULT_NAME, namespace=DEFAULT_NAME, volume_size=None, is_small=True)
    (Path(__file__).parents[1] / kustomization.FILE).write_text(text)
