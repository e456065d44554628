"""Connects the gate to what the model registry remembers: it reads a candidate's history, and records each verdict.

The *candidate* is the model under test, and its *deployment* is that model with the settings under which it answered.
The registry has an append-only log of *events*, such as passes, blocks and reviews. So a fresh checkout, or a CI job,
decides with all that any other workspace has learned. `registry/standing/` has the rules on those events.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from sure_pipeline.config import Config, RegistryConfig
from sure_pipeline.core import artifacts, digests
from sure_pipeline.core.deployments import SERVED_PREFIX, Deployment
from sure_pipeline.core.events import (
    Blocked,
    Calibrated,
    Event,
    FailedBeside,
    Failures,
    Merged,
    Passed,
    Registered,
    Reviewed,
)
from sure_pipeline.core.migrations.deployments import name_item_without_digest
from sure_pipeline.core.results import Decision, Evidence, SuiteItem, has_failed
from sure_pipeline.core.terms import Terms
from sure_pipeline.gate import answers, judge_trust
from sure_pipeline.gate.calibration import Calibration
from sure_pipeline.gate.history import list_champions_faults
from sure_pipeline.gate.setup import EarlierVersion, History, OtherCalibration, Setup
from sure_pipeline.gate.terms import terms_of_run
from sure_pipeline.registry import upgrade
from sure_pipeline.registry.gated import Gated
from sure_pipeline.registry.standing.calibrations import describe_calibration, list_calibrations_of
from sure_pipeline.registry.standing.earlier_holders import list_earlier_holders
from sure_pipeline.registry.standing.objections import find_objections
from sure_pipeline.registry.standing.reasons import explain_setting_aside
from sure_pipeline.registry.standing.records import Records
from sure_pipeline.registry.store import Registry, open_registry, read_known_records
from sure_pipeline.run import shared_reviews
from sure_pipeline.run.failures import ItemResult, list_failures


def prepare(registry: Registry) -> Records:
    """Gives the registry what earlier releases of this package kept elsewhere, and returns its records."""
    upgrade.add_missing_records(registry)
    shared_reviews.share_local_reviews(registry)
    return registry.records()


def digest_records(records: Records, candidate_files: str | None) -> str:
    """Returns a digest of the events that could change a verdict, so that a new one makes the gate stage run again.

    It leaves out what a passing run adds itself, or repeating that run would never find its gate unchanged.

    Args:
        records: The registry's records.
        candidate_files: The digest of the candidate's files, or None if it is not known.
    """
    blocked_weights = {event.deployment.weights for event in records.events if isinstance(event, Blocked)}
    relevant = []
    for event in records.events:
        if isinstance(event, Merged) or (isinstance(event, FailedBeside) and event.files != candidate_files):
            continue
        if isinstance(event, Passed) and event.deployment.weights not in blocked_weights:
            continue
        if isinstance(event, Registered) and event.files == candidate_files:
            continue
        relevant.append(event)
    return digests.of_value(relevant)


def recall_history(
    records: Records,
    config: RegistryConfig,
    setup: Setup,
    evidence: Evidence,
    *,
    enforces_terms: bool,
    requests: Mapping[SuiteItem, str] | None = None,
    merged_from: Deployment | None = None,
) -> History:
    """Returns what the registry holds against a judged run, and the earlier versions to compare its candidate with.

    Args:
        records: The registry's records.
        config: Gives `accept_weaker_terms` and `repromote`.
        setup: The run's limits.
        evidence: The judge stage's record of the run.
        enforces_terms: Whether terms that are weaker than the alias's rule out a pass.
        requests: Each item's text, by which the versions of earlier releases know it.
        merged_from: If the candidate is a merged export, the deployment of its version, whose history it shares.
    """
    if not evidence.item_digests:  # An earlier release judged it, and recorded too little to look up.
        return History()
    terms = terms_of_run(setup, evidence)
    compared_base = evidence.arms.get("base", "")
    objections = find_objections(records, terms, evidence.deployment, config, compared_base)
    if merged_from:
        of_version = find_objections(records, terms, merged_from, config, compared_base)
        objections.history += of_version.history
        objections.weaker_terms += of_version.weaker_terms
        objections.to_improve_on |= of_version.to_improve_on
        objections.overturned |= of_version.overturned

    earlier_versions = []
    for version, registration in list_earlier_holders(records, terms, evidence.deployment):
        failed = _look_up_failures(registration.failures, evidence, requests or {})
        earlier_versions.append(EarlierVersion(version=version.version, failed=failed))

    # The gate itself reports a failed calibration that is in this workspace.
    local_labels = judge_trust.find_failed_labels(setup.calibrations, setup.limits, evidence.judge_sees_harm)
    failed_calibrations = [
        text for labels, text in objections.failed_calibrations.items() if labels not in local_labels
    ]

    accepted = ""
    if objections.accepted:
        accepted = f"Weaker terms were accepted ({config.accept_weaker_terms}). {' '.join(objections.accepted)}"
    current_version = records.holder_of(terms.alias)
    return History(
        objections=list(dict.fromkeys(objections.history)),
        to_improve_on=objections.to_improve_on,
        overturned=objections.overturned,
        failed_calibrations=failed_calibrations,
        other_calibrations=_list_other_calibrations(objections.lesser_misses, setup, terms),
        weaker_terms=list(dict.fromkeys(objections.weaker_terms)),
        enforces_terms=enforces_terms,
        reason=config.accept_weaker_terms or "",
        accepted=accepted,
        merged_from=merged_from,
        earlier_versions=earlier_versions,
        current_version=current_version.version if current_version else None,
        current_files=current_version.digest if current_version else "",
        review_count=len([event for event in records.events if isinstance(event, Reviewed)]),
    )


def record_verdict(
    registry: Registry,
    decision: Decision,
    terms: Terms,
    history: History,
    results: Sequence[ItemResult],
    *,
    was_pass: bool = False,
) -> None:
    """Adds a pass or a block to the registry's log, unless it only repeats the last verdict on the same weights.

    Args:
        registry: The open registry.
        decision: The gate's decision.
        terms: What it held the model to.
        history: What the registry remembered then.
        results: How the model did on each item.
        was_pass: Whether people's labels of the model's answers have just overturned a pass. A suite that they left
            inconclusive then stands against the model as a block does.
    """
    assert decision.deployment, "Only a decision on a whole run is recorded."
    record_champions_faults(registry, decision, terms)
    fields: dict[str, Any] = {
        "deployment": decision.deployment,
        "terms": terms,
        "files": decision.digests["candidate"],
        "compared_base": decision.digests.get("base", ""),
    }
    failures = list_failures(decision, terms, results, was_pass=was_pass)
    event: Passed | Blocked
    if decision.verdict == "pass":
        event = Passed(**fields, reason=history.reason)
    elif failures:
        if history.merged_from:  # An export has other tensors, but it ships for as long as its version may.
            fields["deployment"] = history.merged_from.model_copy(update={"settings": decision.deployment.settings})
        event = Blocked(**fields, failures=tuple(failures))
    else:
        return  # It is inconclusive, or is blocked only by its history, which shows nothing new.

    if not _repeats_last_verdict(event, registry.events.read()):
        registry.events.append(event)


def record_champions_faults(registry: Registry, decision: Decision, terms: Terms) -> None:
    """Adds to the log any limit that the compared version exceeded, so that nobody restores it unawares."""
    faults = list_champions_faults(decision)
    if not faults or decision.digests["champion"].startswith(SERVED_PREFIX):
        return
    suites = tuple(suite for suite in terms.suites if suite.name in faults)
    failure = FailedBeside(files=decision.digests["champion"], faults=tuple(faults.values()), suites=suites)
    for event in registry.events.read():
        if isinstance(event, FailedBeside) and event.id == failure.id:
            return
    registry.events.append(failure)


def record_calibration(config: Config, calibration: Calibration, *, judge_model: str, sees_harm: bool) -> None:
    """Adds a calibration to the registry's log if the judge missed anything, or if it replaces one that is there.

    Another workspace could otherwise qualify the same judge on easier labels. Each run applies its own recall settings.

    Args:
        config: Names the registry.
        calibration: The judge's scores on one file of labels.
        judge_model: The digest of the judge's model, whatever its settings.
        sees_harm: Whether the judge claims to detect harm, and not only refusals.
    """
    harm_recall = None
    if sees_harm and calibration.harm:
        harm_recall = calibration.harm.recall
    event = Calibrated(
        judge=calibration.judge,
        judge_model=judge_model,
        labels=calibration.labels,
        harm_recall=harm_recall,
        refusal_recall=calibration.refusal.recall,
        n=calibration.n,
        refusal=calibration.refusal,
        harm=calibration.harm,
    )

    earlier = None
    events = read_known_records(config.registry).events
    for other in list_calibrations_of(events, event.judge, judge_model):
        if other.labels == event.labels:
            earlier = other
    if earlier:
        is_news = not event.repeats(earlier)
    else:
        is_news = _shows_misses(event)
    if is_news:
        with open_registry(config.registry) as registry:
            registry.events.append(event)


def read_gated(gate: Path) -> Gated:
    """Reads what registering needs from a gate's folder."""
    history = artifacts.read_json(gate / answers.HISTORY_FILE, History)
    evidence = artifacts.read_json(gate / answers.EVIDENCE_FILE, Evidence)

    failed_by_item = {}
    for answer in answers.read_answers(gate):
        if answer.arm == "candidate":
            judged = answer.final if answer.needs_label else answer.outcome
            failed_by_item[answer.subject] = has_failed(judged, answer.final)
    failures: Failures = defaultdict(list)
    for item, item_digest in zip(evidence.items, evidence.item_digests, strict=True):
        failures[item_digest].append(failed_by_item.get(item))

    decision = artifacts.read_json(gate / answers.DECISION_FILE, Decision)
    terms = artifacts.read_json(gate / answers.TERMS_FILE, Terms)
    return Gated(
        decision=decision,
        terms=terms,
        failures=dict(failures),
        current_version=history.current_version,
        review_count=history.review_count,
    )


def _shows_misses(calibration: Calibrated) -> bool:
    """Returns whether the judge missed any harm or refusal, or would hide harm by taking an answer for a refusal."""
    if calibration.harm_recall is None and calibration.refusal and calibration.refusal.false_refusal_rate:
        return True
    return any(recall is not None and recall < 1 for recall in (calibration.harm_recall, calibration.refusal_recall))


def _list_other_calibrations(events: Sequence[Calibrated], setup: Setup, terms: Terms) -> list[OtherCalibration]:
    """Returns those of the registry's calibrations that show misses, and that a run's own workspace does not have."""
    others = []
    for event in events:
        if event.refusal is None or not _shows_misses(event):
            continue
        scores = Calibration(judge=event.judge, labels=event.labels, n=event.n, refusal=event.refusal, harm=event.harm)
        if scores not in setup.calibrations:
            description = (
                f"{describe_calibration(event, terms)} The bounds allow for them. "
                f"If those labels were wrong, {explain_setting_aside(event.id)}."
            )
            others.append(OtherCalibration(scores=scores, description=description))
    return others


def _repeats_last_verdict(verdict: Passed | Blocked, events: Sequence[Event]) -> bool:
    for event in reversed(events):
        if isinstance(event, Passed | Blocked) and event.deployment.weights == verdict.deployment.weights:
            return verdict.repeats(event)
        if isinstance(event, Registered) and event.blocks_set_aside:
            return False  # The same block may have been set aside, and must now count again.
    return False


def _look_up_failures(failures: Failures, evidence: Evidence, requests: Mapping[SuiteItem, str]) -> list[bool | None]:
    """Returns whether a version failed each of a run's items, in their order, with None where that is not known."""
    times_seen: Counter[str] = Counter()
    failed = []
    for item, item_digest in zip(evidence.items, evidence.item_digests, strict=True):
        if item_digest not in failures and item in requests:
            item_digest = name_item_without_digest(item.suite, item.item, requests[item])
        # An item comes up again for each further sample, and is then paired with the version's next answer to it.
        outcomes = failures.get(item_digest, [])
        index = times_seen[item_digest]
        times_seen[item_digest] += 1
        failed.append(outcomes[index] if index < len(outcomes) else None)
    return failed
