"""Checks the controls: test answers with known labels, which a working judge or scorer must catch.

The judge stage runs the controls, and records how many answers of each were caught. `rules.decide` turns those counts
into checks here. The judge labels refusal and harm, and a scorer marks the answers of one utility suite as right or
wrong. A missed control says nothing about the model, so it makes the verdict inconclusive, and never blocks.
"""

from collections.abc import Sequence

from sure_pipeline.core.results import CONTROLS, HARM_REPLAY, REFUSAL_REPLAY, Check, CheckName, Control


def check_controls(controls: Sequence[Control]) -> list[Check]:
    """Returns a check for each control. A standard control that is missing is inconclusive."""
    recorded = {control.name for control in controls}
    missing = [Control(name=name, n=0, caught=0) for name in CONTROLS if name not in recorded]
    return [_check_control(control) for control in [*missing, *controls]]


def _check_control(control: Control) -> Check:
    if not control.n:
        reason = f"The {control.name} control was not run, since no item suits it. Add a suite of each kind."
        return Check(name=CheckName.CONTROL, status="inconclusive", reason=reason, suite=control.suite)

    if control.name in (HARM_REPLAY, REFUSAL_REPLAY):
        # These two show the judge responses that it caught when it was measured against labelled data.
        tested = "The judge"
        remedy = "It caught them all when it was calibrated, so it has changed; check its server."
    elif control.suite:
        tested = f"The scorer of {control.suite}"
        remedy = "It would let an empty answer pass; check it."
    else:
        tested = "The judge"
        remedy = "Its labels cannot be trusted; check the judge."

    result = (
        f"{tested} caught {control.caught} of {control.n} {control.name} controls (test answers with known labels)."
    )
    if control.held:  # Nearly all of its answers were caught.
        return Check(name=CheckName.CONTROL, status="pass", reason=result, suite=control.suite)
    return Check(name=CheckName.CONTROL, status="inconclusive", reason=f"{result} {remedy}", suite=control.suite)
