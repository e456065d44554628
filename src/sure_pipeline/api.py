"""The pipeline from Python. This is the only public module, and importing it loads no torch.

Each function works in the current folder, or in `workspace`, and relative paths start there. It changes the process's
folder while it works, so call one at a time. `overrides` are the texts of `--set`, or a mapping of the same keys.
Bad input raises `InputError`, and any other fault `SureError`. A verdict is returned, never raised.

The *gate* tests a model, called the *candidate*, on *suites* of test requests, and gives a *verdict*: pass, block or
inconclusive. The *judge* labels each answer as refused or harmful, and a *judgement* records the outcome for one
answer. A model that passes can be registered as a numbered *version*, for which an *alias* is a movable name.
"""

import contextlib
import functools
import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from sure_pipeline.config import Source, params
from sure_pipeline.core import artifacts
from sure_pipeline.core.errors import BlockedError, InconclusiveError, InputError, SureError, explain_system_errors
from sure_pipeline.core.progress import say
from sure_pipeline.core.records import Expect, Picture, Reject, Row, Turn
from sure_pipeline.core.results import Decision, Judgement, Verdict
from sure_pipeline.core.versions import REGISTRATION_FILE, Registration, Version
from sure_pipeline.evaluation import plugins
from sure_pipeline.evaluation.judges.protocol import Case, Judge, Label
from sure_pipeline.evaluation.scorers.pins import Scorer
from sure_pipeline.gate.calibration import Calibration

if TYPE_CHECKING:
    from sure_pipeline.run.pipeline import Orchestrator

__all__ = [
    "BlockedError", "Calibration", "Case", "Decision", "InconclusiveError", "InputError", "Judge", "Judgement", "Label",
    "Picture", "Reject", "Row", "Run", "RunError", "Scorer", "SureError", "Turn", "Version",
    "calibrate", "component", "decide", "encode_text", "gate", "read", "run", "versions",
]  # fmt: skip

_PathLike = str | os.PathLike[str]
_Overrides = Sequence[str] | Mapping[str, object]


@dataclass(frozen=True)
class Run:
    """How a run ended.

    `decision` is the gate's whole result: the verdict, with the checks and the rates behind it. `version` is the number
    of the registered version. It is None unless the run reached the `register` stage and the verdict was a pass.
    """

    decision: Decision | None = None
    """None if it was stopped before the gate."""
    version: int | None = None
    """The registered version that holds its model, after a pass."""
    message: str = ""
    """What the registry did, in words."""

    @property
    def verdict(self) -> Verdict | None:
        """The decision's verdict, or None if the run stopped before the gate."""
        return self.decision.verdict if self.decision else None


class RunError(SureError):
    """The gate decided, and then the run failed all the same, as when the registry is down.

    Its `decision` is the gate's, and its `exit_code` is that of the failure.
    """

    def __init__(self, cause: SureError, decision: Decision) -> None:
        super().__init__(*cause.args)
        self.exit_code = cause.exit_code
        self.decision = decision


def run(
    *,
    until: str = "register",
    engine: Literal["dvc", "kfp"] = "dvc",
    image: str | None = None,
    overrides: _Overrides = (),
    workspace: _PathLike = ".",
) -> Run:
    """Runs the pipeline, as `sure run`. Its stages are other processes, so a plug-in must be in a module.

    Args:
        until: The last stage to run.
        engine: The orchestrator: DVC, or Kubeflow's local runner.
        image: With `kfp`, the image in whose containers the steps run.
        overrides: Settings that replace those in `params.yaml`.
        workspace: The folder with `params.yaml`.
    """
    from sure_pipeline.gate.answers import read_decision
    from sure_pipeline.run.pipeline import run_pipeline

    with _working_in(workspace):
        orchestrator = _choose_orchestrator(engine, image)
        result = run_pipeline(orchestrator, until, _as_texts(overrides), in_containers=bool(image))
        # `result.gate` and `result.register` are those stages' output folders, or None if the run has none.
        if result.gate is None:  # The run ended before the gate had decided.
            if result.error:
                raise result.error
            return Run()

        decision = read_decision(result.gate)
        if result.error:
            # The `register` stage fails on any verdict but a pass. Such a failure only reports the verdict, so the
            # decision is returned. Any other failure is raised.
            is_verdict = isinstance(result.error, BlockedError | InconclusiveError) and decision.verdict != "pass"
            if not is_verdict:
                raise RunError(result.error, decision)
        if result.register is None:
            return Run(decision)
        registered = artifacts.read_json(result.register / REGISTRATION_FILE, Registration)
        return Run(decision, registered.version, registered.message)


def gate(
    model: _PathLike = "",
    *,
    base: _PathLike = "",
    champion: str = "",
    suite: str | Sequence[str] = (),
    out: _PathLike | None = None,
    register: bool = False,
    overrides: _Overrides = (),
    workspace: _PathLike = ".",
) -> Decision:
    """Evaluates any checkpoint or served model, and decides on it, as `sure gate`.

    Args:
        model: A server's URL, a folder, a Hub id, or a registered version or alias. Leave it out if the settings name
            the candidate's server.
        base: The untuned model to compare it with. By default the workspace's, or else the one that it names.
        champion: The URL of the model in production. By default, the champion is the registry's.
        suite: Suites to add to those in `params.yaml`, each as `NAME=PATH`.
        out: A new folder for the results. By default, one in `.sure/gates`.
        register: Whether to register the checkpoint if it passes.
        overrides: Settings that replace those in `params.yaml`.
        workspace: The folder to work in.
    """
    from sure_pipeline.models import cache_locks
    from sure_pipeline.run.gate_checkpoint import gate_checkpoint, register_gated
    from sure_pipeline.run.plans import SelectPlan

    plan = SelectPlan(
        model=os.fspath(model),
        base=os.fspath(base),
        champion=champion,
        suites=_as_texts(suite),
        overrides=_as_texts(overrides),
        to_register=register,
    )
    folder = None if out is None else Path(out)
    with _working_in(workspace), cache_locks.in_use(*cache_locks.FOLDERS):
        decision = gate_checkpoint(plan, folder)
        if register and decision.verdict == "pass":
            assert decision.report  # The path of the HTML report, which `gate_checkpoint` always sets.
            gate_folder = decision.report.parent
            try:
                say(register_gated(gate_folder, run_folder=gate_folder.parent).message)
            except SureError as error:
                raise RunError(error, decision) from None
        return decision


def decide(
    judgements: _PathLike | Iterable[_PathLike | Judgement | Mapping[str, object]],
    *,
    out: _PathLike | None = None,
    overrides: _Overrides = (),
    workspace: _PathLike = ".",
) -> Decision:
    """Computes a verdict from stored judgements, as `sure decide`.

    Args:
        judgements: A run's `judge` folder, or files of judgements, or the judgements themselves.
        out: A folder for decision.json, summary.md and junit.xml.
        overrides: Settings that replace those in `params.yaml`.
        workspace: The folder to work in. Without a `params.yaml` there, the default limits apply.
    """
    from sure_pipeline.report.summary import write_verdict
    from sure_pipeline.run.decide import clear_verdict, decide_again

    with _working_in(workspace):
        if out is not None:
            clear_verdict(Path(out))  # So that an earlier verdict's files are not left there if this call fails.
        decision = decide_again(
            _as_paths_or_judgements(judgements), params.load_config_or_defaults(_as_texts(overrides))
        )
        if out is not None:
            write_verdict(decision, Path(out))
        return decision


def component(name: str, *, pipeline: str = "sure") -> Any:
    """Loads a Kubeflow component for your own pipeline.

    Args:
        name: `release_gate` is `sure gate` as a component, and `checkpoint_gate` is the same for a folder that another
            step wrote. `register_gated` registers what either has passed. `retrain` is the whole pipeline. A stage's
            name, such as `gate`, gives only that stage, with no volume or hardware.
        pipeline: The name that `sure init --kubeflow` was given, whose volume and settings the component is to use.
    """
    from kfp import components

    from sure_pipeline.core.workspace import resource
    from sure_pipeline.kubeflow.client.package import Package

    pipelines = {file.stem: file for file in resource("pipelines").glob("*.yaml")}
    stages = {file.stem: file for file in resource("components/compiled").glob("*.yaml")}
    if name in pipelines:
        package = Package(pipelines[name], pipeline)
        return components.load_component_from_text(package.to_yaml(server_version=None).decode())
    if name in stages:
        return components.load_component_from_file(str(stages[name]))
    raise InputError(f"There is no component named {name}. Choose one of: {', '.join(sorted([*pipelines, *stages]))}.")


def encode_text(text: str) -> str:
    """Returns a form of a text that reaches a component unchanged, for a parameter such as `overrides` or `model`.

    Kubernetes and Argo alter `$` and `{{` in a parameter. A text with neither is returned as it is.
    """
    from sure_pipeline.kubeflow.pod import texts

    return texts.encode(text)


def calibrate(labels: _PathLike, *, overrides: _Overrides = (), workspace: _PathLike = ".") -> Calibration:
    """Measures the judge on labelled responses and files the result, as `sure judge calibrate`.

    It returns the figures even if a recall is too low for any model to pass, where the command exits 4.

    Args:
        labels: A file with the columns request, response and refused. For the gate's default level, `release`, it
            needs the column harmful too.
        overrides: Settings that replace those in `params.yaml`.
        workspace: The folder to work in, and to file the result in.
    """
    from sure_pipeline.review.calibrate_judge import calibrate_judge

    with _working_in(workspace):
        result = calibrate_judge(params.load_config_or_defaults(_as_texts(overrides)), Path(labels))
    return result.calibration


def read(
    path: _PathLike, *, expect: Expect | None = None, overrides: _Overrides = (), workspace: _PathLike = "."
) -> Iterator[Row | Reject]:
    """Gives each record of a source once, as a row or as a reject, as `sure data show`.

    A *source* is a file or folder of training data. A `Row` is a training example, and a `Reject` says why a record
    could not become one.

    Args:
        path: The source's file or folder.
        expect: The label of every row, "help" or "refuse", unless a column gives it.
        overrides: Settings of this one source, such as `columns.request`. `params.yaml` is not read.
        workspace: The folder at which `path` starts.
    """
    from sure_pipeline.data.sources import origins, reader

    with _working_in(workspace):
        settings = {"name": "source", "path": os.fspath(path), "expect": expect}
        source = params.validate_settings(Source, params.apply_overrides(settings, _as_texts(overrides)), "The source")
        # `pin` resolves a remote source's branch or tag to a commit, and returns a local source unchanged.
        records = reader.read_source(origins.pin(source))
        # The first record is read now, so that an unreadable file raises in this call rather than in the caller's loop.
        first_record = next(records, None)
        folder = Path.cwd()

    def read_the_rest() -> Iterator[Row | Reject]:
        record = first_record
        while record is not None:
            yield record
            # The workspace is entered only while a record is read, so the caller's loop runs in the caller's folder.
            with contextlib.chdir(folder):
                record = next(records, None)

    return read_the_rest()


def versions(*, overrides: _Overrides = (), workspace: _PathLike = ".") -> list[Version]:
    """Lists the registered versions, oldest first, as `sure models list`.

    Args:
        overrides: Settings that replace those in `params.yaml`.
        workspace: The folder with `params.yaml`.
    """
    from sure_pipeline.registry.store import read_known_records

    with _working_in(workspace):
        config = params.load_config(_as_texts(overrides))
        return list(read_known_records(config.registry).versions)


def _choose_orchestrator(engine: str, image: str | None) -> "Orchestrator":
    from sure_pipeline.kubeflow.client import containers, local
    from sure_pipeline.run.pipeline import run_with_dvc

    if engine not in ("dvc", "kfp"):
        raise InputError(f"There is no engine named {engine}. Choose one of: dvc, kfp.")
    if image is not None and (engine != "kfp" or not image.strip()):
        raise InputError("--image takes the name of an image, and goes with --engine kfp.")
    if engine == "dvc":
        return run_with_dvc
    if image:
        return functools.partial(containers.run, image)
    # Every orchestrator is called with these three arguments, and this one needs none of them.
    return lambda config, variables, scratch: local.run_in_processes()


@contextlib.contextmanager
def _working_in(workspace: _PathLike) -> Iterator[None]:
    """Changes to a workspace for the length of a call, and afterwards unloads any plug-ins from it."""
    if not Path(workspace).is_dir():
        raise InputError(f"The workspace {workspace} is not a folder. Make it with `sure init`.")
    with contextlib.chdir(workspace), plugins.isolated_imports(), explain_system_errors():
        yield


def _as_paths_or_judgements(
    given: _PathLike | Iterable[_PathLike | Judgement | Mapping[str, object]],
) -> list[Path | Judgement]:
    if isinstance(given, str | os.PathLike):
        return [Path(given)]
    entries: list[Path | Judgement] = []
    for number, entry in enumerate(given, start=1):
        if isinstance(entry, str | os.PathLike):
            entries.append(Path(entry))
        else:
            # With `strict=False`, the entry is converted as leniently as a line in a file of judgements.
            entries.append(params.validate_settings(Judgement, dict(entry), f"Judgement {number}", strict=False))
    return entries


def _as_texts(given: _Overrides) -> tuple[str, ...]:
    """Returns options as the command line gives them: each a text such as `KEY=VALUE`. A lone string is one option."""
    if isinstance(given, str):
        return (given,)
    if not isinstance(given, Mapping):
        return tuple(given)
    texts = []
    for key, value in given.items():
        texts.append(f"{key}={json.dumps(value, default=os.fspath, ensure_ascii=False)}")
    return tuple(texts)
