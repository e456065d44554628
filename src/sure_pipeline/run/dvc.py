"""Runs the stages through `dvc repro`, and each stage as DVC calls it."""

import json
import os
import subprocess
import sys
from pathlib import Path

from sure_pipeline.core import artifacts, progress, workspace
from sure_pipeline.core.errors import InputError
from sure_pipeline.core.workspace import search_path
from sure_pipeline.run import freshness, journal, runner
from sure_pipeline.run.graph import STAGES, require_stage

# By number, since a notebook's `sys.stderr` is no file.
_STANDARD_ERROR = 2
_LOG = workspace.LOGS / "dvc.log"
_CONFIG = "[core]\n    analytics = false\n    check_update = false\n"


def prepare(folder: Path) -> None:
    """Makes the folder a DVC project, with or without git."""
    dvc = folder / ".dvc"
    if not (dvc / "config").exists():
        artifacts.write_atomically(dvc / "config", _CONFIG.encode())
        (dvc / ".gitignore").write_text("/config.local\n/tmp\n/cache\n")
    in_git = any((parent / ".git").exists() for parent in (folder.resolve(), *folder.resolve().parents))
    if not in_git and not (dvc / "config.local").exists():
        (dvc / "config.local").write_text("[core]\n    no_scm = true\n")


def reproduce(until: str, seconds_to_stop: int) -> bool:
    if not Path("dvc.yaml").is_file():
        raise InputError("There is no dvc.yaml in this folder. Copy it from a folder made by `sure init`.")
    prepare(Path())
    # The stages must run this installation's `sure`, whatever PATH holds.
    environment = os.environ | {"PATH": search_path()}
    workspace.LOGS.mkdir(parents=True, exist_ok=True)
    _LOG.write_text("")
    command = [sys.executable, "-P", "-m", f"{__package__}.dvc_repro", until, str(_LOG), str(seconds_to_stop)]
    failed = subprocess.run(command, env=environment, stdout=_STANDARD_ERROR, check=False).returncode
    if failed and not journal.has_failure():
        from sure_pipeline.registry import lineage

        lineage.require_site_cache()  # DVC itself names no remedy for this one.
        log = _LOG.read_text(encoding="utf-8")
        progress.say(log[max(log.find("ERROR"), 0) :].strip())
    return not failed


def run_one(name: str) -> None:
    require_stage(name)
    folders = {stage: workspace.ARTIFACTS / stage for stage in STAGES}
    with runner.as_process(name, folders):
        if name == "resolve":
            freshness.withdraw_verdict()
            plan = json.dumps({"overrides": journal.from_environment()})
        else:
            artifacts.verify(folders["resolve"])
            plan = (folders["resolve"] / f"{name}.json").read_text(encoding="utf-8")
        runner.run_stage(name, plan, folders, folders[name])
