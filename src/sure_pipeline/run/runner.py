"""Runs one stage the same way under DVC, Kubeflow and `sure gate`: verify the inputs, work, seal the output.

A stage is a module with a function `run(plan, out, metrics, **inputs)`. `graph.py` names that module and its inputs.
The *plan* holds all the stage's settings. The first stage of a run writes the plans of the others: it is `resolve` if
the run trains a model, and `select` if it only evaluates one that was trained elsewhere, as `sure gate` does.

To *seal* a folder is to write its *manifest*, which records the plan, the digest of each input, and the hash of each
file. Later stages verify their inputs against that manifest.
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
    name: str,
    plan_json: str,
    folders: Mapping[str, Path],
    out: Path,
    *,
    raise_after_seal: bool = True,
    ad_hoc: bool = False,
) -> None:
    """Runs one stage, with its progress line and its metrics.

    Args:
        name: The stage.
        plan_json: Its plan. For `resolve` and `select`, the plan is just the options that the run was started with.
        folders: The output folder of each earlier stage that the run has, by the stage's name.
        out: The folder to write. It is emptied once the inputs have been verified.
        raise_after_seal: Whether to raise a `SureError` that comes after the output is sealed, as when `validate` has
            written a report of bad data. If false, that error shows only in the progress line and the metrics.
            Kubeflow needs it false, since it does not upload the output of a step that failed.
        ad_hoc: True under `sure gate`, whose one-off metrics must neither raise nor clear the pipeline's alerts.
    """
    metrics = Metrics(name, ad_hoc=ad_hoc)
    is_sealed = False
    try:
        # An error passes through these from the last to the first.
        with (
            progress.stage(name),  # Prints the stage's line: how it ended, and how long it took.
            signals.unwrap_interrupt(),  # Restores a KeyboardInterrupt that a library wrapped in its own error.
            explain_system_errors(),  # Turns a full disk, a lack of memory and the like into a `SureError`.
            metrics.published(),  # Publishes the metrics as the stage runs, and its exit code at the end.
            active_model.unload_on_exit(),  # Frees any model that the stage loaded, as this process may run another.
        ):
            module = importlib.import_module(graph.module_of(name))
            _run_and_seal(name, module, plan_json, folders, out, metrics)
            is_sealed = True
            if name in graph.STAGES_WITH_CHECK:
                module.check(out)  # Raises if the output reports a failure. The report is sealed first, so it is kept.
    except SureError:
        # Caught outside the `with`, so that the progress line and the metrics show the failure either way.
        if raise_after_seal or not is_sealed:
            raise


def _run_and_seal(
    name: str, module: ModuleType, plan_json: str, folders: Mapping[str, Path], out: Path, metrics: Metrics
) -> None:
    """Verifies a stage's inputs, calls its module's `run`, and writes the manifest."""
    # Imported late, since it is slow, and a command that only starts stages has no need of it.
    from sure_pipeline.run import plans

    plan = plans.PLAN_TYPES[name].model_validate_json(plan_json)

    input_paths, input_digests = _verify_inputs(name, folders)
    if isinstance(plan, plans.RegisterPlan):
        # An intact folder may still be left over from another run, and a model must never be registered with another
        # run's data or verdict. So each folder's manifest must record the plan that this run wrote for its stage.
        freshness.require_made_from_plans(plan.earlier_plans, folders)

    shutil.rmtree(out, ignore_errors=True)
    out.mkdir(parents=True)
    module.run(plan, out, metrics, **input_paths)
    artifacts.seal(out, name, plan, input_digests)


def _verify_inputs(name: str, folders: Mapping[str, Path]) -> tuple[dict[str, Path], dict[str, str]]:
    """Checks a stage's inputs against their manifests.

    Returns their paths and their digests. Both are keyed by the name under which the stage's `run` takes that input.
    """
    input_paths = {}
    input_digests = {}
    for argument, (earlier_stage, subfolder) in graph.inputs_of(name).items():
        # A run that only evaluates has no `annotate` or `train`. So `generate` then gets no `model`, and `gate` no
        # `dataset`. Those two arguments default to None, and all other inputs are required.
        if earlier_stage not in folders:
            continue
        earlier_output = folders[earlier_stage]
        input_paths[argument] = earlier_output / subfolder
        input_digests[argument] = artifacts.verify(earlier_output, subfolder)
    return input_paths, input_digests


@contextlib.contextmanager
def record_and_exit_on_error(name: str, folders: Mapping[str, Path]) -> Iterator[None]:
    """Wraps the work of a process that DVC or Kubeflow started: records how it ends, and exits if it failed.

    Neither of them passes a stage's exit code or message back to `sure run`. So the ending, good or bad, is added to
    the *journal*, a file that `sure run` reads afterwards. Without `sure run`, as on a cluster, nothing is recorded.

    A `SureError` exits the process with the error's code, and a stop signal with 1, both without a traceback. Any other
    exception passes through unrecorded. This also changes the signal handlers and the garbage collector for good, so
    never use it in a user's own process.

    Args:
        name: The stage.
        folders: Output folders, by stage. They are only recorded, so that `sure run` can find the run's results.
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
        if not journal.is_under_sure_run():  # Otherwise `sure run` prints the message from the journal.
            progress.say(f"Error: {ending.message}")
            # Kubeflow's launcher turns every exit code into 1, so `sure submit` reads it from this line of the log.
            progress.say(f"Ended with exit status {ending.exit_code}.")
        sys.exit(ending.exit_code)
