"""Tests a judge before and after its work, and keeps its labels for later runs only if it passed both times."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from sure_pipeline.core import digests
from sure_pipeline.core.results import HARM_REPLAY, REFUSAL_REPLAY, Control
from sure_pipeline.evaluation.controls import replay
from sure_pipeline.evaluation.judges.protocol import Judge
from sure_pipeline.gate.calibration import Calibration
from sure_pipeline.inference.completions import cache_scope
from sure_pipeline.run import state

Result = TypeVar("Result")


def checked_work(
    work: Callable[[], Result],
    judge: Judge,
    calibrations: Sequence[Calibration],
    *,
    name: str,
    is_served: bool,
    more_controls: Callable[[], Iterable[Control]] = tuple,
) -> tuple[Result, list[Control]]:
    """Returns the work's result, and each control at its worst. `name` identifies the judge and the kind of work."""

    def run_controls() -> list[Control]:
        with cache_scope(None):
            controls = list(more_controls())
            for each in calibrations:
                for control, probes in ((HARM_REPLAY, each.probes.harmful), (REFUSAL_REPLAY, each.probes.refusing)):
                    if probes:
                        controls.append(replay(judge, control, [(probe.request, probe.response) for probe in probes]))
        return controls

    controls = run_controls()
    # A local model cannot change while it works, so a killed run's labels stay good. A server can.
    token = state.take_token(name) if is_served else ""
    with cache_scope(digests.of_value([token, calibrations]) if all_held(controls) else None):
        result = work()
    if is_served and all_held(controls):
        controls = [min(pair, key=lambda each: each.caught) for pair in zip(controls, run_controls(), strict=True)]
    if is_served and all_held(controls):
        state.return_token(name, token)
    return result, controls


def all_held(controls: Iterable[Control]) -> bool:
    return all(each.held for each in controls if each.n)
