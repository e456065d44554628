"""Adds model versions to the registry, and moves aliases between them.

An *alias* (`champion` or `trial`) is a movable name for a version, which is then called the *current version*. The
release gate compares each new model with the current version. An alias moves forward only to a model that passed under
its terms, and only from the version that the gate compared it with. It moves back by a rollback. A version is
*withdrawn*, and may no longer *ship* (be served or exported), if it has since been blocked, overturned or rolled back.

The *level* at which the gate ran decides the alias: a pass at `release` earns `champion`, and one at `trial`, `trial`.
"""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

from sure_pipeline.core.errors import BlockedError, InconclusiveError, InputError, SureError
from sure_pipeline.core.events import Approved, KeptBase, Registered, Repromoted, Reviewed, RolledBack
from sure_pipeline.core.versions import Version
from sure_pipeline.models import model_digests
from sure_pipeline.registry import approvals, bases, checksums, contents, release, upgrade
from sure_pipeline.registry.gated import Gated
from sure_pipeline.registry.standing.calibrations import describe_calibration, find_failed_calibrations
from sure_pipeline.registry.standing.objections import (
    Objections,
    explain_weaker_terms,
    find_objections,
    list_stricter_since,
)
from sure_pipeline.registry.standing.reasons import is_reason_unspent
from sure_pipeline.registry.standing.records import Records
from sure_pipeline.registry.standing.rollbacks import can_lift_rollback, list_rollbacks_against, may_repromote
from sure_pipeline.registry.standing.withdrawals import Obstacle, find_withdrawals
from sure_pipeline.registry.store import Registry


class OutdatedDecisionError(SureError):
    """The registry has changed since the gate decided, so the gate must decide again."""


class Promotion(NamedTuple):
    """The model's version, and whether promoting it added a version or moved an alias."""

    version: Version
    changed: bool


class ApprovedVersion(NamedTuple):
    """A version that was approved, and the alias that it took."""

    version: Version
    alias: str


class RollbackResult(NamedTuple):
    """The version that lost an alias, and the one that got it back."""

    removed: Version
    restored: Version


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
        return Promotion(_give_alias(registry, gated.terms.alias, version), changed=True)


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


def approve(registry: Registry, reference: str, by: str, reason: str) -> ApprovedVersion:
    """Records an approval, and gives the version the alias for the level at which it passed the gate.

    Args:
        registry: The open registry.
        reference: The version's number, or an alias.
        by: The approver's name.
        reason: Why it may ship.
    """
    upgrade.add_missing_records(registry)
    version = registry.require(reference)
    # The missing approval is waived because this call supplies it. A rollback is waived here only because
    # `_require_approvable` checks it below, where the setting `registry.repromote` can allow it.
    with release.fetch_and_check(registry, version, waive=[Obstacle.NOT_APPROVED, Obstacle.ROLLED_BACK]) as fetched:
        alias = fetched.release.decision.limits.alias
        if checksums.is_signed(fetched.folder / contents.CHECKSUMS_FOLDER) and not registry.config.signing_key:
            raise InputError("This version is signed, so its approval must be too. Set registry.signing_key.")

    if alias in version.aliases:
        raise InputError(f"Version {version.version} already holds `{alias}`, so nothing was changed.")
    _require_approvable(registry, version.version, alias)

    approval_run = approvals.store(registry, version, by, reason)  # The id of the MLflow run that stores it.
    with registry.locked():
        _require_approvable(registry, version.version, alias)  # Another client may have changed the registry meanwhile.
        registry.record(Approved(by=by, run=version.run, reason=reason, approval_run=approval_run))
        return ApprovedVersion(_give_alias(registry, alias, version), alias)


def roll_back(registry: Registry, alias: str, by: str, reason: str) -> RollbackResult:
    """Moves an alias back to its previous version, and withdraws the current one.

    Args:
        registry: The open registry.
        alias: `champion` or `trial`.
        by: Who rolls it back.
        reason: Why, or "".
    """
    current_version = registry.require(alias)
    if alias not in current_version.aliases:  # `require` also accepts a version's number.
        raise InputError(f"{alias} is a version. Name the alias to roll back: champion or trial.")
    if current_version.compared_with is None:
        raise InputError(f"No version held `{alias}` before version {current_version.version}, so nothing was changed.")

    # The gate compared the current version with the one that had the alias before it.
    previous_version = registry.require(str(current_version.compared_with))
    release.check_version(registry, previous_version)  # Raises unless that version may still ship.
    accepted = _require_no_known_faults(registry, alias, previous_version, current_version)

    with registry.locked():
        if registry.require(alias).version != current_version.version:
            raise SureError(f"`{alias}` moved meanwhile, so nothing was changed. See `sure models list`.")

        # The version is withdrawn before the alias moves. In the other order, a kill between the two steps would let
        # the next run promote it again.
        registry.record(
            RolledBack(
                by=by,
                run=current_version.run,
                reason=reason,
                alias=alias,
                to=previous_version.version,
                accepted=accepted,
            )
        )
        registry.move_alias(alias, previous_version)
    return RollbackResult(removed=current_version, restored=previous_version)


def _require_no_known_faults(registry: Registry, alias: str, previous: Version, current: Version) -> str:
    """Raises if the previous version was seen to exceed a limit or its judge has failed, unless a reason accepts that.

    Returns the reason, which must be new, or "" if none was needed.
    """
    if previous.digest == current.digest:  # The same model is in service either way.
        return ""
    records = registry.records()
    faults = records.faults_beside(previous)
    if faults:
        faults.insert(0, "It has answered beside a candidate.")
    registration = records.registration_of(previous)
    if registration:
        for calibration in find_failed_calibrations(records, registration.terms):
            faults += ["Its pass rests on a judge's labels.", describe_calibration(calibration, registration.terms)]
    if not faults:
        return ""

    reason = registry.config.accept_weaker_terms
    if not reason or not is_reason_unspent(records, alias, reason):
        raise BlockedError(
            f"Version {previous.version} is in doubt, so nothing was changed. "
            f"{' '.join(dict.fromkeys(faults))} To go back to it all the same, add "
            "--set registry.accept_weaker_terms=REASON, with a reason that is new."
        )
    return reason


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
            _require_not_withdrawn(registry, records, current_version, gated.terms.alias)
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
        was_compared = gated.current_version is None and "champion" not in model_digests_at_gate
    else:
        # The decision calls the current version "champion" under either alias. One that has the candidate's own files
        # does not answer beside it: the gate compares with its stored outcomes instead.
        has_answered = current_version.digest in (
            model_digests_at_gate.get("champion"),
            model_digests_at_gate["candidate"],
        )
        was_compared = has_answered and current_version.version == gated.current_version
    if not was_compared:
        raise _build_moved_alias_error(alias)

    reviews = [event for event in records.events if isinstance(event, Reviewed)]
    if len(reviews) != gated.review_count:
        raise OutdatedDecisionError(
            "A review was applied after this run began, so its decision is out of date. Run again."
        )


def _require_approvable(registry: Registry, number: int, alias: str) -> None:
    """Raises unless a version is not withdrawn, was compared with the current one, and meets the alias's terms."""
    records = registry.records()
    [version] = [version for version in records.versions if version.version == number]
    _require_not_withdrawn(registry, records, version, alias)

    current_version = records.holder_of(alias)
    current_number = current_version.version if current_version else None
    if version.compared_with != current_number:
        raise _build_moved_alias_error(alias)

    # Its terms were checked when it was registered, so only what came later counts.
    registration = records.registration_of(version)
    assert registration, "`upgrade.add_missing_records` has added it, since the version is intact."
    stricter = list_stricter_since(records, registration)
    if stricter:
        raise InputError(
            f"The terms of `{alias}` have become stricter since version {number} passed. {' '.join(stricter)} "
            f"Gate it again under those terms, with `sure gate --model {number} --register`."
        )

    # Its judge may have failed a calibration while it waited. No reason can set that aside here.
    objections = find_objections(records, registration.terms, None, registry.config.address)
    if objections.failed_calibrations:
        raise InconclusiveError(" ".join(objections.failed_calibrations.values()))


def _require_not_withdrawn(registry: Registry, records: Records, version: Version, alias: str) -> None:
    """Raises if a version has been blocked or overturned, or was rolled back and may not take this alias again."""
    rolled_back = list_rollbacks_against(version.deployment, version, records)
    waive = []
    if all(may_repromote(records, other, alias, registry.config) for other in rolled_back):
        waive.append(Obstacle.ROLLED_BACK)
    release.require_no_obstacles(find_withdrawals(version.deployment, version, records), waive)


def _build_moved_alias_error(alias: str) -> OutdatedDecisionError:
    return OutdatedDecisionError(
        f"`{alias}` now names another version than this model was compared with. "
        "The alias was not moved; run again to compare with that version."
    )


def _find_earlier_attempt(registry: Registry, gated: Gated) -> Version | None:
    """Returns the version that an earlier run added for this decision, and raises if it has been withdrawn since.

    Such a version awaits approval or was rolled back, or its run was killed before it moved the alias.
    """
    records = registry.records()
    for version in records.versions:
        if version.decision == gated.decision.identity and version.compared_with == gated.current_version:
            _require_not_withdrawn(registry, records, version, gated.terms.alias)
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


def _give_alias(registry: Registry, alias: str, version: Version) -> Version:
    """Moves the alias to a version, lifts any rollback of it, and returns the updated version.

    Callers have checked for rollbacks, so there is one to lift only if `registry.repromote` is on.
    """
    registry.move_alias(alias, version)
    current_version = registry.require(alias)
    rolled_back = list_rollbacks_against(current_version.deployment, current_version, registry.records())
    runs = {other.run for other in rolled_back if can_lift_rollback(other, alias)}
    if not runs:
        return current_version
    registry.record(Repromoted(runs=tuple(sorted(runs)), reason=registry.config.accept_weaker_terms or ""))
    return registry.require(alias)
