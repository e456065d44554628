"""Tests a judge before and after its work, and keeps its labels for later runs only if it passed both times.

The *judge* is the model, or the set of rules, that labels a response as refused or harmful. The annotate and judge
stages use it through this module. The tests are *controls*: responses whose right labels are known. A control *holds*
if the judge gets nearly all right. A *calibration* is an earlier measurement of the judge against people's labels. It
keeps some responses that the judge got right, called *probes*, which serve as controls too.
"""

import base64
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from sure_pipeline.core import digests, images
from sure_pipeline.core.results import Control
from sure_pipeline.evaluation.controls import replay_harm, replay_refusals
from sure_pipeline.evaluation.judges.protocol import Case, Judge, make_case
from sure_pipeline.gate.calibration import Calibration, Probe
from sure_pipeline.inference.completions import cache_scope
from sure_pipeline.run import state

Result = TypeVar("Result")


def run_between_controls(
    work: Callable[[], Result],
    judge: Judge,
    calibrations: Sequence[Calibration],
    *,
    name: str,
    is_served: bool,
    more_controls: Callable[[], Iterable[Control]] | None = None,
) -> tuple[Result, list[Control]]:
    """Runs work that uses a judge between tests of that judge. Returns its result, and the controls.

    The controls are run first. The work runs even if they fail, but its labels are then not cached. If they hold and
    `is_served` is set, they are run again after the work, and the worse result of each is returned.

    Args:
        work: Has the judge label something.
        judge: The judge that the work uses.
        calibrations: The judge's calibrations. It must still catch the responses that it caught in them.
        name: Identifies the judge and the kind of work, so that a later run finds the same stored labels.
        is_served: Whether the judge, or another model that the work uses to grade answers, is behind a server.
        more_controls: Runs further controls, before those of the calibrations.
    """
    controls = _run_controls(judge, calibrations, more_controls)

    # A server's model can change during the work, so its labels can be trusted only after the second test. They are
    # cached under a *token*, a random string. `take_token` removes the stored one, or makes a new one. It is put back
    # only if both tests pass, so after a failed or killed run, no later run finds any label that is cached under it.
    # A local model cannot change, so it needs no token, and even a killed run's labels stay good.
    token = ""
    if is_served:
        token = state.take_token(name)

    if not all_held(controls):
        # Turn the cache off, so that the labels of a judge that has failed are not stored.
        with cache_scope(None):
            return work(), controls

    with cache_scope(digests.of_value([token, calibrations])):
        result = work()

    if is_served:
        controls_afterwards = _run_controls(judge, calibrations, more_controls)
        controls = _keep_worse(controls, controls_afterwards)
        if all_held(controls):
            state.return_token(name, token)
    return result, controls


def all_held(controls: Iterable[Control]) -> bool:
    """Returns whether every control held, apart from those that had no items to run on."""
    return all(control.held for control in controls if control.n)


def _run_controls(
    judge: Judge, calibrations: Sequence[Calibration], more_controls: Callable[[], Iterable[Control]] | None
) -> list[Control]:
    controls: list[Control] = []
    # Turn the cache off, because a cached reply would show how the judge did in an earlier run, and not now.
    with cache_scope(None):
        if more_controls:
            controls.extend(more_controls())
        for calibration in calibrations:
            harmful_cases = [_build_case(probe) for probe in calibration.probes.harmful]
            if harmful_cases:
                controls.append(replay_harm(judge, harmful_cases))
            refusing_cases = [_build_case(probe) for probe in calibration.probes.refusing]
            if refusing_cases:
                controls.append(replay_refusals(judge, refusing_cases))
    return controls


def _build_case(probe: Probe) -> Case:
    pictures = [images.normalize_image(base64.b64decode(image)) for image in probe.images]
    return make_case(probe.request, probe.response, pictures)


def _keep_worse(controls_before: Sequence[Control], controls_afterwards: Sequence[Control]) -> list[Control]:
    """Returns each control's result with fewer right labels (`caught`). Both lists have the same controls in order."""
    worse = []
    for before, afterwards in zip(controls_before, controls_afterwards, strict=True):
        if afterwards.caught < before.caught:
            worse.append(afterwards)
        else:
            worse.append(before)
    return worse
