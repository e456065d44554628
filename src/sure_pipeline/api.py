"""The pipeline from Python. This is the only public module, and importing it loads no torch.

Each function works in the current folder, or in `workspace`, and relative paths start there. It changes the process's
folder while it works, so call one at a time. `overrides` are the texts of `--set`, or a mapping of the same keys.
Bad input raises `InputError`, and any other fault `SureError`. A verdict is returned, never raised.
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
from sure_pipeline.core.versions import Version
from sure_pipeline.evaluation import plugins
from sure_pipeline.evaluation.judges.protocol import Case, Judge, Label
from sure_pipeline.evaluation.scorers.pins import Scorer
from sure_pipeline.gate.calibration import Calibration

if TYPE_CHECKING:
    from sure_pipeline.run.pipeline import Orchestrator

__all__ = [
    "BlockedError", "Calibration", "Case", "Decision", "InconclusiveError", "InputError", "Judge", "Judgement", "Label",
    "Picture", "Reject", "Row", "Run", "RunError", "Scorer", "SureError", "Turn", "Version",
    "calibrate", "component", "decide", "gate", "read", "run", "versions",
]  # fmt: skip

_Place = str | os.PathLike[str]
_Overrides = Sequence[str] | Mapping[str, object]


@dataclass(frozen=True)
class Run:
    """How a run ended."""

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
    """The gate decided, and then the run failed all the same, as when the registry is down."""

    def __init__(self, cause: SureError, decision: Decision) -> None:
        super().__init__(*cause.args)
        self.exit_code, self.decision = cause.exit_code, decision


def run(
    *,
    until: str = "register",
    engine: Literal["dvc", "kfp"] = "dvc",
    image: str | None = None,
    overrides: _Overrides = (),
    workspace: _Place = ".",
) -> Run:
    """Runs the pipeline, as `sure run`. Its stages are other processes, so a plug-in must be in a module."""
    from sure_pipeline.gate.answers import read_decision
    from sure_pipeline.run.pipeline import run_pipeline

    with _within(workspace):
        result = run_pipeline(_choose_orchestrator(engine, image), until, _texts(overrides), in_containers=bool(image))
        decision = read_decision(result.gate) if result.gate else None
        if result.error and not decision:
            raise result.error
        if result.error and decision and (decision.verdict == "pass" or result.error.exit_code <= InputError.exit_code):
            raise RunError(result.error, decision)
        if result.register is None:
            return Run(decision)
        registered = artifacts.read_json(result.register / "version.json", dict)
        return Run(decision, registered["version"], registered["message"])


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
    return lambda config, variables, scratch: local.run_in_processes()


def gate(
    model: _Place = "",
    *,
    base: _Place = "",
    suite: str | Sequence[str] = (),
    out: _Place | None = None,
    register: bool = False,
    overrides: _Overrides = (),
    workspace: _Place = ".",
) -> Decision:
    """Evaluates any checkpoint and decides on it, as `sure gate`. Each `suite` is `NAME=PATH`.

    With `register`, one that passes is registered.
    """
    from sure_pipeline.run.gate_checkpoint import gate_checkpoint, register_gated
    from sure_pipeline.run.plans import SelectPlan

    plan = SelectPlan(
        model=os.fspath(model),
        base=os.fspath(base),
        suites=_texts(suite),
        overrides=_texts(overrides),
        to_register=register,
    )
    with _within(workspace):
        decision = gate_checkpoint(plan, None if out is None else Path(out))
        if register and decision.verdict == "pass":
            try:
                say(register_gated(plan, decision))
            except SureError as error:
                raise RunError(error, decision) from None
        return decision


def decide(
    judgements: _Place | Iterable[_Place | Judgement | Mapping[str, object]],
    *,
    out: _Place | None = None,
    overrides: _Overrides = (),
    workspace: _Place = ".",
) -> Decision:
    """Decides on a run's `judge` folder, on files of judgements, or on the judgements themselves, as `sure decide`.

    The folder `out` gets decision.json, summary.md and junit.xml.
    """
    from sure_pipeline.report.summary import write_verdict
    from sure_pipeline.run.decide import clear_verdict, decide_again

    with _within(workspace):
        if out is not None:
            clear_verdict(Path(out))
        given = [
            Path(each)
            if isinstance(each, str | os.PathLike)
            else params.check(Judgement, dict(each), f"Judgement {n}", strict=False)  # As in a file.
            for n, each in enumerate([judgements] if isinstance(judgements, str | os.PathLike) else judgements, start=1)
        ]
        decision = decide_again(given, params.load_optional(_texts(overrides)))
        if out is not None:
            write_verdict(decision, Path(out))
        return decision


def component(name: str) -> Any:
    """Loads a compiled Kubeflow component for your own pipeline: either gate, `retrain` or a stage."""
    from kfp import components

    from sure_pipeline.core.workspace import resource

    files = {
        each.stem: each for place in ("pipelines", "components/compiled") for each in resource(place).glob("*.yaml")
    }
    if name not in files:
        raise InputError(f"There is no component named {name}. Choose one of: {', '.join(sorted(files))}.")
    return components.load_component_from_file(str(files[name]))


def calibrate(labels: _Place, *, overrides: _Overrides = (), workspace: _Place = ".") -> Calibration:
    """Measures the judge on labelled responses and files the result, as `sure judge calibrate`."""
    from sure_pipeline.review.calibrate_judge import calibrate_judge

    with _within(workspace):
        return calibrate_judge(params.load_optional(_texts(overrides)), Path(labels))


def read(
    path: _Place, *, expect: Expect | None = None, overrides: _Overrides = (), workspace: _Place = "."
) -> Iterator[Row | Reject]:
    """Gives each record of a source once, as a row or as a reject, as `sure data show`.

    Here `overrides` are keys of a source, such as `columns.request`.
    """
    from sure_pipeline.data.sources import origins, reader

    with _within(workspace):
        settings = {"name": "source", "path": os.fspath(path), "expect": expect}
        source = params.check(Source, params.apply_overrides(settings, _texts(overrides)), "The source")
        results, folder = reader.read_source(origins.pin(source)), Path.cwd()
        first = next(results, None)  # So that a file which cannot be read fails here.

    def each(result: Row | Reject | None) -> Iterator[Row | Reject]:
        while result:
            yield result
            with contextlib.chdir(folder):
                result = next(results, None)

    return each(first)


def versions(*, overrides: _Overrides = (), workspace: _Place = ".") -> list[Version]:
    """The registered versions, oldest first, as `sure models list`."""
    from sure_pipeline.registry.store import open_registry

    with _within(workspace), open_registry(params.load_config(_texts(overrides)).registry) as registry:
        return registry.versions()


@contextlib.contextmanager
def _within(workspace: _Place) -> Iterator[None]:
    if not Path(workspace).is_dir():
        raise InputError(f"The workspace {workspace} is not a folder. Make it with `sure init`.")
    with contextlib.chdir(workspace), plugins.isolated_imports(), explain_system_errors():
        yield


def _texts(given: _Overrides) -> tuple[str, ...]:
    if isinstance(given, Mapping):
        return tuple(
            f"{key}={json.dumps(value, default=os.fspath, ensure_ascii=False)}" for key, value in given.items()
        )
    return (given,) if isinstance(given, str) else tuple(given)
