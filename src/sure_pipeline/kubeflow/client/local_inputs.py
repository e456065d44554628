"""The files on this machine that the settings name, and whether a pod or a container would find them.

`sure submit`, `sure schedule` and `sure doctor` use this to catch a file that would not reach the cluster. A run in
local containers uses it to decide what to mount.
"""

from pathlib import Path

from sure_pipeline.config import Config, Location
from sure_pipeline.core import digests, workspace
from sure_pipeline.core.errors import InputError
from sure_pipeline.kubeflow.client import kustomization
from sure_pipeline.kubeflow.pod import mounts


def is_pod_path(path: str | None) -> bool:
    """Returns whether a path names a file on a pod's volume, or in one of its ConfigMaps or its Secret."""
    if not path:
        return False
    return Path(path).is_relative_to(mounts.WORKSPACE) or Path(path).is_relative_to(mounts.MOUNTS)


def require_on_cluster(config: Config) -> None:
    """Raises an error if the settings name a file that a pod would not have.

    A pod gets no file from this machine but those in the pipeline's ConfigMap. It also has the *built-in data*: the
    starter files in its container image. A path on a pod's own volume is accepted unchecked.
    """
    mounts.require_private_signing_key(config.registry.signing_key)
    config_map_files = kustomization.list_config_files()
    missing = ""
    for setting, path in _paths_by_setting(config).items():
        if is_pod_path(path) or Path(path) in config_map_files or _is_unedited_built_in_data(Path(path)):
            continue
        missing += f"\n  {setting}: {path}"
    if missing:
        raise InputError(
            f"These files would not reach the cluster:{missing}\nName each in a DVC repository or on the Hub, "
            f"add it beside params.yaml in {kustomization.FILE}, or copy it to the volume and give its path under "
            f"{mounts.WORKSPACE}."
        )


def list_paths_outside_workspace(config: Config) -> list[Path]:
    """Returns what a container needs mounted besides the workspace: the settings' absolute paths that exist.

    Raises an error for a path that starts with "~", or for a relative one that leads out of the workspace.
    """
    paths = []
    for setting, path_text in _paths_by_setting(config).items():
        path = Path(path_text)
        # A container has another home folder, and mounts the workspace (the current folder) under another parent.
        if path_text.startswith("~") or (not path.is_absolute() and workspace.leads_outside(Path(), path)):
            raise InputError(
                f"{setting} leads out of the workspace, so a container would not find it. Give it in full."
            )
        if not (path.is_absolute() and path.exists()):  # A relative path is mounted with the workspace.
            continue
        if setting.endswith(".path") and path.is_file():
            paths.append(path.parent)  # A data file comes with its folder, which may hold its images.
        else:
            paths.append(path)
    return paths


def list_secret_variables(config: Config) -> list[str]:
    """Returns the names of the environment variables that hold the keys for the run's model servers."""
    connections = [config.annotate.teacher, config.chosen_judge, *config.generate.endpoints.values()]
    for suite in config.suites:
        if suite.grader:  # A served model that compares the suite's answers.
            connections.append(suite.grader)
    names = []
    for connection in connections:
        if connection.api_key_env:
            names.append(connection.api_key_env)
        if connection.basic_auth_env:
            names.append(connection.basic_auth_env)
    return names


def _paths_by_setting(config: Config) -> dict[str, str]:
    """Returns each path that the settings give, by the setting's name."""
    locations = _locations_by_setting(config)

    paths: dict[str, str | None] = {}
    for setting, location in locations.items():
        if not location.dvc:  # `dvc` names a DVC repository. The paths are then within it, and not on this machine.
            paths[f"{setting}.path"] = location.path
            paths[f"{setting}.image_root"] = location.image_root
    paths["policy"] = config.policy
    paths["train.deepspeed_config"] = config.train.deepspeed_config
    paths["registry.signing_key"] = config.registry.signing_key
    paths["registry.public_key"] = config.registry.public_key

    # Each of these settings counts as a path only if it exists on this machine. Otherwise it is a name on the Hub, a
    # URL, or a font in the container image.
    maybe_paths = {
        "model.name": config.model.name,
        "embedder": config.embedder,
        "judge.model": config.chosen_judge.model,
        "judge.tokenizer": config.chosen_judge.tokenizer,
        "annotate.teacher.model": config.annotate.teacher.model,
    }
    for setting, location in locations.items():
        maybe_paths[f"{setting}.dvc"] = location.dvc
    for index, font in enumerate(config.data.draw_fonts):
        if "/usr/share/" not in font:  # A system font is expected to be in the container image too.
            maybe_paths[f"data.draw_fonts.{index}"] = font
    for setting, value in maybe_paths.items():
        if value and Path(value).exists():
            paths[setting] = value

    return {setting: path for setting, path in paths.items() if path}


def _locations_by_setting(config: Config) -> dict[str, Location]:
    """Returns every training data source and test suite, by a setting's name such as "suites.0"."""
    lists = {"data.sources": config.data.sources, "suites": config.suites, "train.dev_suites": config.train.dev_suites}
    locations: dict[str, Location] = {}
    for setting, entries in lists.items():
        for index, location in enumerate(entries):
            locations[f"{setting}.{index}"] = location
    return locations


def _is_unedited_built_in_data(path: Path) -> bool:
    """Returns whether the container image holds this same data. A pod does not get a copy that was edited here."""
    if not any(path.is_relative_to(folder) for folder in mounts.BUILT_IN_DATA):
        return False
    packaged = workspace.resource(str(path))
    if not packaged.exists():
        return False
    if not path.exists():  # There is no copy here that could differ.
        return True
    if packaged.is_dir():
        return digests.of_folder(path) == digests.of_folder(packaged)
    return digests.of_file(path) == digests.of_file(packaged)
