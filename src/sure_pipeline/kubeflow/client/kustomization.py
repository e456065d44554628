"""Writes and reads a workspace's `kustomization.yaml`, which names and sizes one pipeline's objects on a cluster.

A *pipeline's name* starts the names of its volume, ConfigMaps and Secrets, so two pipelines can share a namespace.
"""

import re
import shutil
from pathlib import Path
from typing import Any

import jinja2

from sure_pipeline.config import params
from sure_pipeline.core import workspace
from sure_pipeline.core.errors import InputError
from sure_pipeline.kubeflow.pod import mounts, placement

FILE = Path("kustomization.yaml")
_MANIFESTS = "manifests"
_TEMPLATE = Path(__file__).with_name("kustomization.yaml.jinja")
_NAME = re.compile(r"[a-z]([a-z0-9-]{0,28}[a-z0-9])?")
_NAMESPACE = re.compile(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?")
# The settings of the profiles that run on a CPU.
_SMALL_PROFILES = ("params.yaml", "profiles/cpu-full.yaml")


def check_name(name: str) -> str:
    """Returns a pipeline's name, and raises an error unless Kubernetes can use it in its objects' names."""
    if not _NAME.fullmatch(name):
        raise InputError(f"{name!r} cannot name a pipeline. Use up to 30 lower-case letters, digits and dashes.")
    return name


def check_options(folder: Path, name: str, namespace: str, volume_size: str | None) -> None:
    """Raises an error if `add_to_workspace` could not work with these arguments, so that it is known in advance."""
    check_name(name)
    if not _NAMESPACE.fullmatch(namespace):
        raise InputError(f"--namespace {namespace!r} is not a valid name. See `kubectl get namespaces`.")
    if volume_size is not None and not re.fullmatch(placement.BYTES, volume_size):
        raise InputError(f"--volume-size {volume_size!r} is not an amount that Kubernetes takes. Write it as in 50Gi.")
    for path in (folder / FILE, folder / _MANIFESTS):
        if path.exists():
            raise InputError(f"{path} already exists, and nothing was changed. Choose another folder.")


def add_to_workspace(folder: Path, name: str, namespace: str, volume_size: str | None) -> bool:
    """Writes kustomization.yaml and the manifests, and returns whether they are sized for a small cluster.

    They are if the workspace has the model of a profile that runs on a CPU, and asks for no GPU.

    Args:
        folder: The workspace.
        name: The pipeline's name.
        namespace: The namespace that it runs in.
        volume_size: The size of its volume. None chooses one.
    """
    settings = params.read_yaml(folder / workspace.PARAMS)
    small_models = [_read_model_name(params.read_yaml(workspace.resource(file))) for file in _SMALL_PROFILES]
    is_small = _read_model_name(settings) in small_models and not (settings.get("train") or {}).get("gpus")

    shutil.copytree(workspace.resource(_MANIFESTS), folder / _MANIFESTS)
    (folder / FILE).write_text(render(name, namespace, volume_size, is_small=is_small))
    return is_small


def render(name: str, namespace: str, volume_size: str | None, *, is_small: bool) -> str:
    """Returns the text of kustomization.yaml, for the arguments of `add_to_workspace`."""
    template: jinja2.Template = jinja2.Template(_TEMPLATE.read_text(), keep_trailing_newline=True, trim_blocks=True)
    return template.render(
        name=name, objects=mounts.Objects.of(name), namespace=namespace, volume_size=volume_size, is_small=is_small
    )


def find_name(option: str | None) -> str:
    """Returns the name of the pipeline to act on: the option `--pipeline`, or else that of this workspace."""
    if option is not None:
        return check_name(option)
    config_map = _find_config_map()
    if config_map is None:
        return mounts.DEFAULT_NAME
    return check_name(str(config_map["name"]).removesuffix("-config"))


def list_config_files() -> set[Path]:
    """Returns the paths that the files of the pipeline's ConfigMap have in a pod's workspace."""
    config_map = _find_config_map()
    if config_map is None:
        return {Path("policy.yaml")}  # As in the file that `sure init --kubeflow` writes.
    files = set()
    for entry in config_map["files"]:
        # An entry is PATH or KEY=PATH. The file lands at the top of the workspace, as KEY or by its base name.
        path_or_key = entry.partition("=")[0]
        files.add(Path(Path(path_or_key).name))
    return files


def _find_config_map() -> dict[str, Any] | None:
    """Returns the entry of kustomization.yaml that makes the ConfigMap NAME-config, or None if there is none."""
    if not FILE.is_file():
        return None
    for config_map in params.read_yaml(FILE).get("configMapGenerator") or ():
        if str(config_map.get("name")).endswith("-config") and config_map.get("files"):
            return dict(config_map)
    return None


def _read_model_name(settings: dict[str, Any]) -> object:
    return (settings.get("model") or {}).get("name")
