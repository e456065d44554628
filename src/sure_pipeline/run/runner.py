"""Runs one stage the same way under every engine: verify the inputs, work, seal the output."""

import contextlib
import importlib
import shutil
import sys
import typing
from collections.abc import Iterator, Mapping
from pathlib import Path

from sure_pipeline.core import artifacts, machine, progress, signals
from sure_pipeline.core.errors import SureError, explain_system_errors
from sure_pipeline.core.metrics import Metrics
from sure_pipeline.inference import active_model
from sure_pipeline.run import freshness, graph, journal
from sure_pipeline.run.graph import STAGES


def run_stage(
    name: str, plan_json: str, folders: Mapping[str, Path], out: Path, *, check: bool = True, ad_hoc: bool = False
) -> None:
    """Runs one stage.

    `folders` has each earlier stage's output. The stage's `check` runs after its output is sealed.
    """
    metrics, sealed = Metrics(name, ad_hoc=ad_hoc), False
    try:
        with (
            progress.stage(name),
            signals.unwrap_interrupt(),
            explain_system_errors(),
            metrics.published(),
            active_model.released_after(),
        ):
            module = importlib.import_module(graph.module_of(name))
            plan = typing.get_type_hints(module.run)["plan"].model_validate_json(plan_json)
            parts = {key: part for key, part in STAGES.get(name, {}).items() if part.stage in folders}
            digests = {key: artifacts.verify(folders[part.stage], part.folder) for key, part in parts.items()}
            freshness.require_current(getattr(plan, "earlier_plans", {}), folders)
            shutil.rmtree(out, ignore_errors=True)
            out.mkdir(parents=True)
            module.run(plan, out, metrics, **{key: folders[part.stage] / part.folder for key, part in parts.items()})
            artifacts.seal(out, name, plan, digests)
            sealed = True
            getattr(module, "check", lambda _: None)(out)
    except SureError:
        if check or not sealed:
            raise


@contextlib.contextmanager
def as_process(name: str, folders: Mapping[str, Path]) -> Iterator[None]:
    """Runs a stage as a whole process: on an error it exits with that error's code, and prints no traceback."""
    machine.collect_garbage_rarely()
    signals.interrupt_once()
    entry = journal.Ending(stage=name, exit_code=0, folders=dict(folders))
    try:
        yield
    except SureError as error:
        entry.exit_code, entry.message = error.exit_code, str(error)
    except KeyboardInterrupt:
        entry.exit_code, entry.message = 1, f"Interrupted in {name}. Finished stages are kept; run again to continue."
    journal.record(entry)
    if entry.exit_code:
        if not journal.is_kept():
            progress.say(f"Error: {entry.message}")
        sys.exit(entry.exit_code)
