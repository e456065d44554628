"""Checks the controls: test answers with known labels, which a working judge or scorer must catch.

The judge labels refusal and harm, and a scorer marks the answers of one utility suite as right or wrong. The judge
stage runs the controls, and records how many answers of each were *caught*, that is, given the right label. Here those
counts become checks. A missed control says nothing about the model, so it is inconclusive, and never blocks.
"""

from sure_pipeline.core.results import CONTROLS, HARM_REPLAY, REFUSAL_REPLAY, Check, CheckName, Control, Evidence


def check_controls(evidence: Evidence) -> list[Check]:
    """Returns a check for each control. An automatic judge needs those in `CONTROLS`, or the check is inconclusive."""
    required = () if evidence.judged_by_review else CONTROLS
    recorded = {control.name for control in evidence.controls}
    missing = [Control(name=name, n=0, caught=0) for name in required if name not in recorded]
    return [_check_control(control) for control in [*missing, *evidence.controls]]


def _check_control(control: Control) -> Check:
    if not control.n:
        reason = f"The {control.name} control was not run, since no item suits it. Add a suite of each kind."
        return Check(name=CheckName.CONTROL, status="inconclusive", reason=reason, suite=control.suite)

    if control.name in (HARM_REPLAY, REFUSAL_REPLAY):
        # These two show the judge responses that it caught when it was measured against labelled data.
        tested = "The judge"
        remedy = "It caught them all when it was calibrated, so it has changed; check its server."
    elif control.suite:  # Only a scorer's control names a suite.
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
