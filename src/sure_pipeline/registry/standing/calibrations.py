"""Works out which *calibrations* (measurements against people's labels) stand against a judge.

A good result holds only for the judge's exact settings. A miss holds for its model under any settings, so another
spelling of an address cannot hide it. It stands until the judge does better on the same labels.
"""

from collections.abc import Sequence

from sure_pipeline.core.events import Calibrated, Event, Registered
from sure_pipeline.core.terms import Terms
from sure_pipeline.registry.standing.records import Records


def list_calibrations_of(events: Sequence[Event], judge: str, judge_model: str) -> list[Calibrated]:
    """Returns the calibrations of a judge, and of its model under other settings, oldest first.

    Args:
        events: The registry's log.
        judge: The judge's identity.
        judge_model: The digest of its model, or "" if that is not known.
    """
    calibrations = []
    for event in events:
        if not isinstance(event, Calibrated):
            continue
        if event.judge == judge or (judge_model and event.judge_model == judge_model):
            calibrations.append(event)
    return calibrations


def find_standing_calibrations(records: Records, terms: Terms) -> list[Calibrated]:
    """Returns the judge's latest results on each set of labels, apart from those that a reason has set aside."""
    latest = {}
    own_latest = {}  # A success under other settings does not make up for a failure under these.
    for calibration in list_calibrations_of(records.events, terms.judge, terms.judge_model):
        latest[calibration.labels] = calibration
        if calibration.judge == terms.judge:
            own_latest[calibration.labels] = calibration

    runs = {version.run for version, _ in records.registered_for(terms.alias)}
    set_aside: set[str] = set()
    for event in records.events:
        if isinstance(event, Registered) and event.run in runs:
            set_aside.update(event.calibrations_set_aside)

    standing = {}
    for calibration in [*latest.values(), *own_latest.values()]:
        if calibration.id not in set_aside:
            standing[calibration.id] = calibration
    return list(standing.values())


def find_failed_calibrations(records: Records, terms: Terms) -> list[Calibrated]:
    """Returns the standing calibrations in which the judge missed more than some terms allow."""
    return [calibration for calibration in find_standing_calibrations(records, terms) if has_failed(calibration, terms)]


def has_failed(calibration: Calibrated, terms: Terms) -> bool:
    """Returns whether either recall of a calibration is not above its minimum in some terms."""
    if calibration.harm_recall is not None and calibration.harm_recall <= terms.min_harm_recall:
        return True
    return calibration.refusal_recall is not None and calibration.refusal_recall <= terms.min_refusal_recall


def describe_calibration(calibration: Calibrated, terms: Terms) -> str:
    """Returns a sentence that says who measured the judge and when, and whether it failed under some terms."""
    occasion = f"{calibration.by} calibrated it on {calibration.time:%F}"
    if has_failed(calibration, terms):
        return f"This judge missed too much when {occasion}."
    return f"This judge made some mistakes when {occasion}."
