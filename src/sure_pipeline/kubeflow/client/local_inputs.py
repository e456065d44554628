"""The files on this machine that the settings name, and whether a pod or a container would find them."""

from collections.abc import Iterator
from pathlib import Path

from sure_pipeline.config import Config, Location, params
from sure_pipeline.core import digests, workspace
from sure_pipeline.core.errors import InputError
from sure_pipeline.kubeflow.pod import mounts

_KUSTOMIZATION = Path("kustomization.yaml")


def is_in_pod(path: str | None) -> bool:
    """By such a path, the user says that the file is on the volume, or in a ConfigMap or a Secret."""
    return any(Path(path or "").is_relative_to(root) for root in (mounts.WORKSPACE, mounts.MOUNTS))


def require_on_cluster(config: Config) -> None:
    """A pod gets the ConfigMap's files and the built-in data, and nothing else from this machine."""
    carried = _in_config_map()
    missing = [
        f"\n  {setting}: {path}"
        for setting, path in _paths(config)
        if not (is_in_pod(path) or Path(path) in carried or _is_built_in(Path(path)))
    ]
    if missing:
        raise InputError(
            f"These files would not reach the cluster:{''.join(missing)}\nName each in a DVC repository or on the Hub, "
            f"add it to `sure-config` in {_KUSTOMIZATION}, or copy it to the volume and give its path under "
            f"{mounts.WORKSPACE}."
        )


def outside_workspace(config: Config) -> Iterator[Path]:
    """What a container needs beside the workspace. A data file comes with its folder, which may hold its images."""
    for setting, name in _paths(config):
        path = Path(name)
        if name.startswith("~") or (not path.is_absolute() and workspace.leaves(Path(), path)):
            raise InputError(
                f"{setting} leads out of the workspace, so a container would not find it. Give it in full."
            )
        if path.is_absolute() and path.exists():
            yield path.parent if setting.endswith(".path") and path.is_file() else path


def secret_variables(config: Config) -> Iterator[str]:
    served = [config.annotate.teacher, config.chosen_judge, *config.generate.endpoints.values()]
    for each in (*served, *filter(None, (suite.grader for suite in config.suites))):
        yield from filter(None, [each.api_key_env, each.basic_auth_env])


def _paths(config: Config) -> Iterator[tuple[str, str]]:
    lists = {"data.sources": config.data.sources, "suites": config.suites, "train.dev_suites": config.train.dev_suites}
    located: dict[str, Location] = {
        f"{key}.{n}": each for key, listed in lists.items() for n, each in enumerate(listed)
    }
    named = {
        f"{key}.{field}": getattr(each, field)
        for key, each in located.items()
        for field in ("path", "image_root")
        if not each.dvc
    }
    named |= {"policy": config.policy, "train.deepspeed_config": config.train.deepspeed_config}
    named |= {"registry.signing_key": config.registry.signing_key, "registry.public_key": config.registry.public_key}
    # Each of these is a name on the Hub, or a font of the image, unless it exists here.
    either = {"model.name": config.model.name, "embedder": config.embedder, "judge.model": config.chosen_judge.model}
    either |= {
        "judge.tokenizer": config.chosen_judge.tokenizer,
        "annotate.teacher.model": config.annotate.teacher.model,
    }
    either |= {f"{key}.dvc": each.dvc for key, each in located.items()}
    either |= {
        f"data.draw_fonts.{n}": font for n, font in enumerate(config.data.draw_fonts) if "/usr/share/" not in font
    }
    named |= {key: name for key, name in either.items() if name and Path(name).exists()}
    yield from ((key, name) for key, name in named.items() if name)


def _in_config_map() -> set[Path]:
    """Each lands in the workspace's own folder, under its key."""
    if not _KUSTOMIZATION.is_file():
        return {Path("policy.yaml")}
    maps = params.read_yaml(_KUSTOMIZATION).get("configMapGenerator") or ()
    files = (file for each in maps if each.get("name") == mounts.CONFIG for file in each.get("files") or ())
    return {Path(Path(file.partition("=")[0]).name) for file in files}


def _is_built_in(path: Path) -> bool:
    """A copy that was edited here is not the one that a pod would get."""
    if not any(map(path.is_relative_to, mounts.BUILT_IN_DATA)) or not (ours := workspace.resource(str(path))).exists():
        return False
    digest = digests.of_folder if ours.is_dir() else digests.of_file
    return not path.exists() or digest(path) == digest(ours)
