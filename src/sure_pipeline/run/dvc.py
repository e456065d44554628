"""Runs the pipeline with DVC: `reproduce` starts `dvc repro`, which calls `run_dvc_stage` for each changed stage.

DVC runs in a process of its own (`dvc_repro.py`), since it takes over the signal handlers and the output streams.
"""

import io
import json
import os
import subprocess
import sys
from pathlib import Path

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from sure_pipeline.core import artifacts, progress, workspace
from sure_pipeline.core.errors import InputError
from sure_pipeline.run import freshness, journal, runner
from sure_pipeline.run.graph import STAGES, require_stage

# The file descriptor. In a notebook, `sys.stderr` is not a real file, so a subprocess cannot be given it.
_STANDARD_ERROR = 2
_LOG = workspace.LOGS / "dvc.log"
_STAGES_WITH_ANSWERS = ("generate", "gate")
_CONFIG = "[core]\n    analytics = false\n    check_update = false\n"


def prepare(folder: Path) -> None:
    """Makes the folder a DVC project, with or without git."""
    dvc_folder = folder / ".dvc"
    if not (dvc_folder / "config").exists():
        artifacts.write_atomically(dvc_folder / "config", _CONFIG.encode())
        (dvc_folder / ".gitignore").write_text("/config.local\n/tmp\n/cache\n")
    if not _is_in_git(folder) and not (dvc_folder / "config.local").exists():
        (dvc_folder / "config.local").write_text("[core]\n    no_scm = true\n")


def keep_answers_from_remotes(dvc_file: Path) -> None:
    """Sets `push: false` on the outputs that hold harmful answers, where a `dvc.yaml` lists them with no options."""
    yaml = YAML()  # It keeps the file's comments.
    yaml.width = sys.maxsize
    try:
        tree = yaml.load(dvc_file)
        outputs_by_stage = {stage: tree["stages"][stage]["outs"] for stage in _STAGES_WITH_ANSWERS}
    except (YAMLError, LookupError, TypeError):  # DVC says what is wrong with it.
        return
    is_changed = False
    for stage, outputs in outputs_by_stage.items():
        folder = (workspace.ARTIFACTS / stage).as_posix()
        if folder in outputs:
            outputs[outputs.index(folder)] = {folder: {"push": False}}
            is_changed = True
    if is_changed:
        text = io.BytesIO()
        yaml.dump(tree, text)
        artifacts.write_atomically(dvc_file, text.getvalue())
        progress.say(f"Added `push: false` to {dvc_file}, so that `dvc push` uploads no harmful answer. Commit that.")


def _is_in_git(folder: Path) -> bool:
    folder = folder.resolve()
    return any((root / ".git").exists() for root in (folder, *folder.parents))


def reproduce(until: str, seconds_to_stop: int) -> bool:
    """Runs the stages that have changed, and returns whether all of them succeeded.

    Args:
        until: The last stage to run.
        seconds_to_stop: How long a stage may take to save its work after a stop signal.
    """
    if not Path("dvc.yaml").is_file():
        raise InputError("There is no dvc.yaml in this folder. Copy it from a folder made by `sure init`.")
    prepare(Path())
    keep_answers_from_remotes(Path("dvc.yaml"))
    workspace.LOGS.mkdir(parents=True, exist_ok=True)
    _LOG.write_text("")

    # The stages must run this installation's `sure`, whatever PATH holds.
    environment = os.environ | {"PATH": workspace.search_path()}
    command = [sys.executable, "-P", "-m", f"{__package__}.dvc_repro", until, str(_LOG), str(seconds_to_stop)]
    result = subprocess.run(command, env=environment, stdout=_STANDARD_ERROR, check=False)

    freshness.publish_metrics()
    succeeded = result.returncode == 0
    # A stage that fails records its error in the journal, a file that `sure run` reads. With no entry, DVC failed.
    if not succeeded and not journal.has_failure():
        _show_dvc_error()
    return succeeded


def _show_dvc_error() -> None:
    """Prints DVC's log from its first error on, for a failure that was not a stage's."""
    from sure_pipeline.registry import lineage

    # DVC's site cache is a folder of its own that it must be able to write. If it cannot, this raises our error, since
    # DVC's gives no remedy.
    lineage.require_site_cache()
    log = _LOG.read_text(encoding="utf-8")
    if "ERROR" in log:
        log = log[log.index("ERROR") :]
    progress.say(log.strip())


def run_dvc_stage(name: str) -> None:
    """Runs the named stage on the workspace's `artifacts`. This is the command that `dvc.yaml` gives each stage."""
    require_stage(name)
    folders = {stage: workspace.ARTIFACTS / stage for stage in STAGES}
    with runner.record_and_exit_on_error(name, folders):
        # A stage's plan is the JSON of its settings. `resolve` gets only the run's options, and writes the other plans.
        if name == "resolve":
            freshness.withdraw_verdict()  # So that the last run's gate verdict is not taken for this run's.
            plan = json.dumps({"overrides": journal.read_overrides()})
        else:
            artifacts.verify(folders["resolve"])  # Raises if a plan has changed since `resolve` wrote it.
            plan = (folders["resolve"] / f"{name}.json").read_text(encoding="utf-8")
        if name == "register":  # It always runs, even after a gate that DVC took from its cache.
            freshness.publish_metrics()
        runner.run_stage(name, plan, folders, out=folders[name])
