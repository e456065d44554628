"""Runs one stage the same way under every engine: verify the inputs, work, seal the output.

A stage is a module with a function `run(plan, out, metrics, **inputs)`. `graph.py` names its module and its inputs, and
`plans.PLAN_TYPES` the type of its plan.
"""

import contextlib
import importlib
import shutil
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import ModuleType

from sure_pipeline.core import artifacts, machine, progress, signals
from sure_pipeline.core.errors import SureError, explain_system_errors
from sure_pipeline.core.metrics import Metrics
from sure_pipeline.inference import active_model
from sure_pipeline.run import freshness, graph, journal


def run_stage(
    name: str, plan_json: str, folders: Mapping[str, Path], out: Path, *, check: bool = True, ad_hoc: bool = False
) -> None:
    """Runs one stage, with its progress line and its metrics.

    Args:
        name: The stage.
        plan_json: Its plan, as `resolve` or `select` wrote it.
        folders: The output folder of each earlier stage. An input whose stage is not here is not passed.
        out: The folder to write. It is emptied first.
        check: Whether to raise an error that comes after the output is sealed, as from a failed validation. Without
            it, the error shows only in the progress line and the metrics.
        ad_hoc: Whether the stage runs outside the regular pipeline, so that its metrics must raise no alert.
    """
    metrics = Metrics(name, ad_hoc=ad_hoc)
    is_sealed = False
    try:
        with (
            progress.stage(name),
            signals.unwrap_interrupt(),
            explain_system_errors(),
            metrics.published(),
            active_model.unload_on_exit(),
        ):
            module = importlib.import_module(graph.module_of(name))
            _run_and_seal(name, module, plan_json, folders, out, metrics)
            is_sealed = True
            if name in graph.STAGES_WITH_CHECK:
                module.check(out)
    except SureError:
        if check or not is_sealed:
            raise


def _run_and_seal(
    name: str, module: ModuleType, plan_json: str, folders: Mapping[str, Path], out: Path, metrics: Metrics
) -> None:
    """Verifies a stage's inputs, calls its module's `run`, and writes the manifest."""
    # Imported late, since it is slow, and a command that only starts stages has no need of it.
    from sure_pipeline.run import plans

    plan = plans.PLAN_TYPES[name].model_validate_json(plan_json)

    inputs = {}
    input_digests = {}
    for argument, part in graph.STAGES.get(name, {}).items():
        if part.stage in folders:
            inputs[argument] = folders[part.stage] / part.folder
            input_digests[argument] = artifacts.verify(folders[part.stage], part.folder)
    if isinstance(plan, plans.RegisterPlan):
        freshness.require_current(plan.earlier_plans, folders)

    shutil.rmtree(out, ignore_errors=True)
    out.mkdir(parents=True)
    module.run(plan, out, metrics, **inputs)
    artifacts.seal(out, name, plan, input_digests)


@contextlib.contextmanager
def as_process(name: str, folders: Mapping[str, Path]) -> Iterator[None]:
    """Runs a stage as a whole process: on an error it exits with that error's code, and prints no traceback.

    Args:
        name: The stage.
        folders: Its output folder and those that it reads, which the journal records.
    """
    machine.collect_garbage_rarely()
    signals.interrupt_once()
    ending = journal.Ending(stage=name, exit_code=0, folders=dict(folders))
    try:
        yield
    except SureError as error:
        ending.exit_code = error.exit_code
        ending.message = str(error)
    except KeyboardInterrupt:
        ending.exit_code = 1
        ending.message = f"Interrupted in {name}. Finished stages are kept; run again to continue."
    journal.record(ending)

    if ending.exit_code:
        if not journal.is_kept():  # Otherwise `sure run` prints it.
            progress.say(f"Error: {ending.message}")
        sys.exit(ending.exit_code)
