"""The rules on the reason in `registry.accept_weaker_terms`: it works once, and sets aside only what it quotes."""

from collections.abc import Sequence

from sure_pipeline.core.events import Passed, Registered, Repromoted, RolledBack
from sure_pipeline.registry.standing.records import Records

ACCEPT_OPTION = "--set registry.accept_weaker_terms=REASON"
_CODE_LENGTH = 8


def is_reason_unspent(records: Records, alias: str, reason: str | None, own_passes: Sequence[Passed] = ()) -> bool:
    """Returns whether a run has a reason that is new to its alias. One left in `params.yaml` must not work for ever.

    Args:
        records: The registry's records.
        alias: The alias that the run would move.
        reason: The run's `registry.accept_weaker_terms`.
        own_passes: The passes that the run only repeats or completes, as by registering. They leave it its reason.
    """
    if not reason:
        return False
    runs = {version.run for version, _ in records.registered_for(alias)}
    for passed in records.passes():
        if passed.terms.alias == alias and passed.reason == reason and passed not in own_passes:
            return False
    for event in records.events:
        if isinstance(event, Registered) and event.run in runs and event.reason == reason:
            return False
        if isinstance(event, RolledBack) and event.run in runs and event.accepted == reason:
            return False
        if isinstance(event, Repromoted) and runs.intersection(event.runs) and event.reason == reason:
            return False
    return True


def code_of(finding: str) -> str:
    """Returns the code that a reason must quote to set a finding aside, given the id of that block, calibration or run.

    So a reason that was meant for something else sets nothing aside that its author has not seen.
    """
    return finding[:_CODE_LENGTH]


def explain_setting_aside(finding: str) -> str:
    """Returns the end of a sentence that tells the user how to set a finding aside."""
    return f"set this aside by registering with --set 'registry.accept_weaker_terms=REASON ({code_of(finding)})'"
