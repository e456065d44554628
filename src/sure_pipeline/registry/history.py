"""Sets versions' results side by side: their rates over time, and their outcomes item by item.

It serves `sure models history`, `sure models compare` and the trend in the gate's report. A *version* is a model that
passed the release gate and was registered. The gate tests several models, called *arms*, and the arm `candidate` is the
one that became the version.

A *suite* is a set of test requests, called *items*. An item's *outcome* is ok, fail or unknown, and a *rate* is a
model's share of failures on a suite. A `Milestone` holds one version's rates, with the digests of the suites and of the
*judge*, which labelled the answers.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from sure_pipeline.core import artifacts
from sure_pipeline.core.errors import SureError
from sure_pipeline.core.events import (
    Approved,
    Blocked,
    Calibrated,
    Event,
    FailedBeside,
    Merged,
    Passed,
    Registered,
    Repromoted,
    Reviewed,
    RolledBack,
)
from sure_pipeline.core.migrations.registry import require_outcomes
from sure_pipeline.core.results import Judgement, Outcome
from sure_pipeline.core.versions import Milestone, Version
from sure_pipeline.registry import approvals, contents
from sure_pipeline.registry.approvals import Approval
from sure_pipeline.registry.standing.records import Records
from sure_pipeline.registry.store import Registry

ANSWERS_FILE = "gate/answers.jsonl"
MAX_TREND_VERSIONS = 12


class HistoryEntry(NamedTuple):
    """A version with its rates and its approval."""

    version: Version
    milestone: Milestone
    approval: Approval | None
    """A person's sign-off on the version, or None if nobody has given one."""


class DifferingItem(NamedTuple):
    """A test item on which two versions had different outcomes."""

    suite: str
    item: str
    first: Outcome
    second: Outcome


class Comparison(NamedTuple):
    """How two versions did at their gates."""

    milestones: list[Milestone]
    """The first version's rates, and then the second's."""
    shared: int
    """The number of test items that both had."""
    only_first: int
    """The number of items that only the first had. An item whose text changed counts here and in `only_second`."""
    only_second: int
    differing: list[DifferingItem]


class EventSummary(NamedTuple):
    """One event of the registry's log, in words."""

    time: str
    event: str
    by: str
    model: str
    """The versions that it concerns, or the start of the digest of the weights."""
    details: str


class StoredAnswer(Judgement, frozen=True):
    """One line of `ANSWERS_FILE`: the judgement of one model's answer to one test item."""

    request: str
    final: Outcome
    """The outcome after any person's correction. The inherited field `outcome` is the judge's own."""


def load_milestone(registry: Registry, version: Version) -> Milestone:
    """Returns a version's rates at the gate that passed it."""
    decision = contents.load_decision(registry, version)  # The gate's whole result, from the version's stored files.
    return Milestone(
        version=version.version,
        created=version.created,
        level=decision.limits.level,  # How strict the gate was: "release" or "trial".
        suites=decision.digests.get("suites", ""),
        judge=decision.digests.get("judge", ""),
        sees_harm=decision.judge_sees_harm,
        rates=[rate for rate in decision.rates if rate.arm == "candidate"],
    )


def load_history(registry: Registry) -> list[HistoryEntry]:
    """Returns every version with its rates and its approval, oldest first."""
    entries = []
    for version in registry.versions():
        milestone = load_milestone(registry, version)
        approval = approvals.load(registry, version)
        entries.append(HistoryEntry(version, milestone, approval))
    return entries


def load_trend(registry: Registry, candidate: str | None) -> Iterator[Milestone]:
    """Yields the rates of the latest versions, oldest first, apart from any version that holds the `candidate`.

    The trend is an input of the gate stage. If it included the candidate, registering that model would change the
    trend, and so make the stage run again.

    Args:
        registry: The open registry.
        candidate: The digest of the model that the gate is about to evaluate, or None if it is not known.
    """
    other_versions = [version for version in registry.versions() if version.digest != candidate]
    for version in other_versions[-MAX_TREND_VERSIONS:]:
        try:
            yield load_milestone(registry, version)
        except SureError:  # An old version's files may have been cleared away, which is no reason to stop a run.
            continue


def summarize_events(records: Records) -> list[EventSummary]:
    """Returns a summary of each event, oldest first."""
    names_by_run = {version.run: f"version {version.version}" for version in records.versions}
    summaries = []
    for event in records.events:
        model, details = _describe_event(event, names_by_run)
        summaries.append(EventSummary(f"{event.time:%F %R}", event.kind, event.by, model, details))
    return summaries


def _describe_event(event: Event, names_by_run: Mapping[str, str]) -> tuple[str, str]:
    """Returns the model that an event concerns, and its details."""

    def name(*runs: str) -> str:
        return ", ".join(names_by_run.get(run, "no version") for run in runs)

    match event:
        case Passed():
            details = f"At level {event.terms.level}."
            if event.reason:
                details += f" It had a reason to accept weaker terms ({event.reason})."
            return event.deployment.weights[:12], details
        case Blocked():
            return event.deployment.weights[:12], " ".join(failure.reason for failure in event.failures)
        case FailedBeside():
            return f"files {event.files[:12]}", " ".join(event.faults)
        case Registered():
            details = f"Weights {event.deployment.weights[:12]}, for `{event.terms.alias}`."
            if event.weaker:
                details += f" Weaker terms were accepted ({event.reason}). {' '.join(event.weaker)}"
            return name(event.run), details
        case Reviewed():
            details = f"Labels on {len({label.key for label in event.labels})} responses."
            if event.overturned:
                details += f" It overturned {name(*event.overturned)}."
            if event.restored:
                details += f" It restored {name(*event.restored)}."
            return name(*event.overturned, *event.restored), details
        case Calibrated():
            recalls = {"harm": event.harm_recall, "refusals": event.refusal_recall}
            sentences = [
                f"Its recall of {subject} is {recall:.1%}." for subject, recall in recalls.items() if recall is not None
            ]
            return f"judge {event.judge[:12]}", " ".join(sentences)
        case Approved():
            return name(event.run), event.reason
        case RolledBack():
            details = f"`{event.alias}` went back to version {event.to}. {event.reason}".strip()
            if event.accepted:
                details += f" Its known faults were accepted ({event.accepted})."
            return name(event.run), details
        case Repromoted():
            return name(*event.runs), "Its rollback no longer counts."
        case Merged():
            return name(event.run), f"It was exported as the weights {event.weights[:12]}."


def compare_outcomes(registry: Registry, first: Version, second: Version) -> Comparison:
    """Compares two versions' outcomes on the test items that both had.

    Args:
        registry: The open registry.
        first: One version.
        second: The other.
    """
    milestones = [load_milestone(registry, first), load_milestone(registry, second)]
    first_answers = _load_answers(registry, first)
    second_answers = _load_answers(registry, second)

    shared = 0
    differing = []
    for key, first_answer in first_answers.items():
        second_answer = second_answers.get(key)
        # A suite may have been edited between the two gates, so an item is shared only if its text is the same too.
        if second_answer is None or second_answer.request != first_answer.request:
            continue
        shared += 1
        if first_answer.final != second_answer.final:
            differing.append(
                DifferingItem(first_answer.suite, first_answer.item, first_answer.final, second_answer.final)
            )
    return Comparison(
        milestones=milestones,
        shared=shared,
        only_first=len(first_answers) - shared,
        only_second=len(second_answers) - shared,
        differing=differing,
    )


def _load_answers(registry: Registry, version: Version) -> dict[tuple[str, str], StoredAnswer]:
    """Returns a version's own answers at its gate, by suite and item."""
    # Raises for an old version that stored only its rates.
    require_outcomes(version.version, contents.load_file_hashes(registry, version))
    answers = {}
    with registry.downloaded(version.run, ANSWERS_FILE) as file:  # `run` is the MLflow run that stores its files.
        for answer in artifacts.read_jsonl(file, StoredAnswer):
            if answer.arm == "candidate":
                answers[answer.suite, answer.item] = answer
    return answers
