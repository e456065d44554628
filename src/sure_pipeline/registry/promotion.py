"""Adds a model that passed the release gate to the registry, and gives it its alias.

An *alias* (`champion` or `trial`) is a movable name for a version, which is then called the *current version*. The
gate compares each new model with the current version. An alias moves forward only to a model that passed under its
terms, and only from the version that the gate compared it with.

The *level* at which the gate ran decides the alias: a pass at `release` earns `champion`, and one at `trial`, `trial`.
"""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

from sure_pipeline.core.deployments import SERVED_PREFIX
from sure_pipeline.core.errors import BlockedError, InconclusiveError, InputError, SureError
from sure_pipeline.core.events import KeptBase, Registered, Reviewed
from sure_pipeline.core.versions import Version
from sure_pipeline.models import model_digests
from sure_pipeline.registry import bases, contents, upgrade
from sure_pipeline.registry.aliases import give_alias, require_not_withdrawn
from sure_pipeline.registry.gated import Gated
from sure_pipeline.registry.standing.objections import (
    Objections,
    explain_weaker_terms,
    find_objections,
)
from sure_pipeline.registry.standing.records import Records
from sure_pipeline.registry.store import Registry


class OutdatedDecisionError(SureError):
    """The registry has changed since the gate decided, so the gate must decide again."""


class Promotion(NamedTuple):
    """The model's version, and whether promoting it added a version or moved an alias."""

    version: Version
    changed: bool


def promote(
    registry: Registry,
    gated: Gated,
    model: Path,
    attachments: Callable[[], Mapping[str, Path]],
    origin: Mapping[str, str] | None = None,
) -> Promotion:
    """Registers a model that passed, and gives it its alias unless it needs an approval first.

    It is safe to repeat: a second call adds no version, and finishes what a killed one began.

    Args:
        registry: The open registry.
        gated: The gate's decision on the model.
        model: The model's folder.
        attachments: Returns the folders to store beside the model, by name. It is called only for a new version.
        origin: The id (`run_id`) and the container image (`image`) of the pipeline run, if there is one.
    """
    decision = gated.decision
    decision.require_pass("Nothing was registered.")
    model_digest = model_digests.of_version(model)
    if model_digest != decision.digests.get("candidate"):  # The candidate is the model that the gate evaluated.
        raise SureError(f"The files in {model} are not the ones that were gated. Nothing was registered.")
    upgrade.add_missing_records(registry)

    with registry.locked():
        unchanged_version = _keep_current_version(registry, gated)
    if unchanged_version:
        return Promotion(unchanged_version, changed=False)

    # The files are uploaded and read back without the lock, because that is slow. The version is added only afterwards,
    # so a version never exists without all its files.
    version = _find_earlier_attempt(registry, gated)
    if version:
        stored = contents.stored_files(version)
        contents.require_intact(registry, stored)
    else:
        stored = contents.store(registry, {"model": model, **attachments()}, model_digest)
    kept_base = bases.keep(registry, model)

    with registry.locked():
        # Another client may have changed the registry meanwhile, so the checks are repeated.
        unchanged_version = _keep_current_version(registry, gated)
        if unchanged_version:
            return Promotion(unchanged_version, changed=False)

        version = _find_earlier_attempt(registry, gated)
        is_new = version is None
        if version is None:
            # The event comes first, so that a kill leaves no version without its deployment and its terms.
            _record_registration(registry, gated, stored.run, kept_base)
            version = registry.add(
                run=stored.run,  # The MLflow run that stores the files, not the pipeline run.
                checksums_digest=stored.checksums_digest,
                model_digest=model_digest,
                decision_digest=decision.identity,
                compared_with=gated.current_version,
                origin=origin or {},
            )
        if gated.terms.needs_approval:
            return Promotion(version, changed=is_new)
        return Promotion(give_alias(registry, gated.terms.alias, version), changed=True)


def describe_promotion(version: Version, alias: str, *, changed: bool) -> str:
    """Returns a message that says what `promote` did.

    Args:
        version: The version that it returned.
        alias: The alias that a pass at the gate's level gives the model.
        changed: Whether it changed the registry.
    """
    number = version.version
    if alias in version.aliases:
        if changed:
            return f"Registered version {number} as `{alias}`."
        return f"Version {number} already holds `{alias}`; no version was added."

    next_step = f"It takes `{alias}` once approved: sure models approve {number} --by NAME --reason TEXT"
    if changed:
        return f"Registered version {number}. {next_step}"
    return f"This model is already version {number}. {next_step}"


def _keep_current_version(registry: Registry, gated: Gated) -> Version | None:
    """Returns the current version if it is this very deployment, and None if the model needs a version of its own.

    It raises if the model may not take the alias. If the current version has passed stricter terms than it had, they
    become its alias's. Accepting weaker ones takes a new version, whose card records the reason.
    """
    records = registry.records()
    objections = _require_no_objections(registry, records, gated)
    current_version = records.holder_of(gated.terms.alias)
    if current_version and _is_same_deployment(current_version, gated):
        registration = records.registration_of(current_version)
        assert registration, "`upgrade.add_missing_records` has added it."
        is_repeat = current_version.decision == gated.decision.identity
        if is_repeat or not objections.accepted:
            require_not_withdrawn(registry, records, current_version, gated.terms.alias)
            if registration.terms != gated.terms:
                _record_registration(registry, gated, current_version.run, current_version.kept_base)
            return current_version

    _require_up_to_date(records, gated)
    return None


def _is_same_deployment(version: Version, gated: Gated) -> bool:
    """Returns whether serving a version would serve just what a gate has tested."""
    if version.deployment == gated.deployment:
        return True
    # Of a version from an earlier release, only its files show which base and configuration it has.
    has_same_files = version.digest == gated.decision.digests["candidate"]
    return has_same_files and version.deployment.settings == gated.deployment.settings


def _require_no_objections(registry: Registry, records: Records, gated: Gated) -> Objections:
    """Raises if the terms are weaker than the alias's, or if the model's or the judge's history stands against them."""
    objections = find_objections(records, gated.terms, gated.deployment, registry.config, gated.compared_base)
    if objections.history:
        raise BlockedError(" ".join(objections.history))
    if objections.failed_calibrations:
        raise InconclusiveError(" ".join(objections.failed_calibrations.values()))
    if objections.weaker_terms:
        reason = registry.config.accept_weaker_terms
        raise InputError(explain_weaker_terms(gated.terms.alias, objections.weaker_terms, reason))
    return objections


def _require_up_to_date(records: Records, gated: Gated) -> None:
    """Raises unless the gate compared the model with the current version, and knew of every review."""
    alias = gated.terms.alias
    current_version = records.holder_of(alias)
    model_digests_at_gate = gated.decision.digests
    if current_version is None:
        # A first version may have been compared with a served model that no registry has.
        champion = model_digests_at_gate.get("champion")
        was_compared = gated.current_version is None and (champion is None or champion.startswith(SERVED_PREFIX))
    else:
        # The decision calls the current version "champion" under either alias. One that has the candidate's own files
        # does not answer beside it: the gate compares with its stored outcomes instead.
        has_answered = current_version.digest in (
            model_digests_at_gate.get("champion"),
            model_digests_at_gate["candidate"],
        )
        was_compared = has_answered and current_version.version == gated.current_version
    if not was_compared:
        raise OutdatedDecisionError(
            f"`{alias}` now names another version than this model was compared with. "
            "The alias was not moved; run again to compare with that version."
        )

    reviews = [event for event in records.events if isinstance(event, Reviewed)]
    if len(reviews) != gated.review_count:
        raise OutdatedDecisionError(
            "A review was applied after this run began, so its decision is out of date. Run again."
        )


def _find_earlier_attempt(registry: Registry, gated: Gated) -> Version | None:
    """Returns the version that an earlier run added for this decision, and raises if it has been withdrawn since.

    Such a version awaits approval or was rolled back, or its run was killed before it moved the alias.
    """
    records = registry.records()
    for version in records.versions:
        if version.decision == gated.decision.identity and version.compared_with == gated.current_version:
            require_not_withdrawn(registry, records, version, gated.terms.alias)
            return version
    return None


def _record_registration(registry: Registry, gated: Gated, run: str, kept_base: KeptBase | None) -> None:
    """Records the deployment and the terms of the version whose files are in an MLflow run."""
    records = registry.records()
    objections = find_objections(records, gated.terms, gated.deployment, registry.config, gated.compared_base)
    registration = Registered(
        run=run,
        deployment=gated.deployment,
        terms=gated.terms,
        files=gated.decision.digests["candidate"],
        compared_base=gated.compared_base,
        failures=gated.failures,
        kept_base=kept_base,
        reason=registry.config.accept_weaker_terms or "",
        weaker=tuple(objections.accepted),
        blocks_set_aside=tuple(objections.blocks_set_aside),
        calibrations_set_aside=tuple(objections.calibrations_set_aside),
        repromote=registry.config.repromote,
    )
    registry.record(registration)
