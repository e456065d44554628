"""Runs one stage the same way under DVC, Kubeflow and `sure gate`: verify the inputs, work, seal the output.

A stage is a module with a function `run(plan, out, metrics, **inputs)`, whose *plan* holds all its settings. `graph.py`
names the stage's module and its inputs, and `plans.PLAN_TYPES` the type of its plan. To *seal* a folder is to write its
manifest, with the hash of each file. Later stages verify their inputs against that manifest.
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
        check: Whether to raise an error that comes after the output is sealed, as from a failed validation. If
            false, the error shows only in the progress line and the metrics.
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
    for argument, part in graph.STAGES.get(name, {}).items():  # `select` is not in the table, and has no inputs.
        if part.stage in folders:
            inputs[argument] = folders[part.stage] / part.folder
            input_digests[argument] = artifacts.verify(folders[part.stage], part.folder)
    if isinstance(plan, plans.RegisterPlan):
        # Never register a model with the data or the verdict of another run.
        freshness.require_current(plan.earlier_plans, folders)

    shutil.rmtree(out, ignore_errors=True)
    out.mkdir(parents=True)
    module.run(plan, out, metrics, **inputs)
    artifacts.seal(out, name, plan, input_digests)


@contextlib.contextmanager
def record_and_exit_on_error(name: str, folders: Mapping[str, Path]) -> Iterator[None]:
    """Records how the block ends for `sure run`, and exits the process on a `SureError` or a stop signal.

    It exits with the error's code, and prints no traceback. Any other exception passes through unrecorded. It also
    sets the signal handlers and tunes the garbage collector, so use it only in a process that the pipeline started.

    Args:
        name: The stage, or `journal.PREPARING` for work that belongs to no stage.
        folders: The stage's output folder and those that it reads, which the journal records.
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
        if not journal.is_under_sure_run():  # Otherwise `sure run` prints it.
            progress.say(f"Error: {ending.message}")
        sys.exit(ending.exit_code)
