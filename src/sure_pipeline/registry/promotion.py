"""Adds model versions to the registry, and moves aliases between them.

An *alias* (`champion` or `trial`) is a movable name for a version, which is then called the *current version*. The
release gate compares each new model with the current version. An alias moves forward only to a model that passed, and
only from the version that the gate compared it with. It moves back by a rollback. A version is *withdrawn*, and may no
longer *ship* (be served or exported), if it was rolled back or if a person's review overturned its pass.

The *level* at which the gate ran decides the alias: a pass at `release` earns `champion`, and one at `trial`, `trial`.
A decision's `limits` are the gate's settings, which include that level and whether a person must approve the model.
"""

from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from sure_pipeline.core.errors import InputError, SureError
from sure_pipeline.core.results import Decision
from sure_pipeline.core.versions import Rollback, Version
from sure_pipeline.models import model_digests
from sure_pipeline.registry import approvals, checksums, contents, release
from sure_pipeline.registry.release import Obstacle
from sure_pipeline.registry.store import Registry


class Promotion(NamedTuple):
    """The model's version, and whether promoting it changed anything in the registry."""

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
    decision: Decision,
    model: Path,
    attachments: Callable[[], Mapping[str, Path]],
    origin: Mapping[str, str] | None = None,
) -> Promotion:
    """Registers a model that passed, and gives it its alias unless it needs an approval first.

    It is safe to repeat: a second call adds no version, and finishes what a killed one began.

    Args:
        registry: The open registry.
        decision: The gate's decision on the model.
        model: The model's folder.
        attachments: Returns the folders to store beside the model, by name. It is called only for a new version.
        origin: The id (`run_id`) and the container image (`image`) of the pipeline run, if there is one.
    """
    decision.require_pass("Nothing was registered.")
    model_digest = model_digests.of_version(model)
    alias = decision.limits.alias
    # The candidate is the model that the gate evaluated.
    if model_digest != decision.digests.get("candidate"):
        raise SureError(f"The files in {model} are not the ones that were gated. Nothing was registered.")

    current_version = registry.find(alias)
    if current_version and current_version.digest == model_digest:
        # The model has the alias already. That is a success, unless it has been withdrawn since.
        release.require_no_obstacles(release.find_withdrawals(model_digest, current_version, registry.versions()))
        return Promotion(current_version, changed=False)
    _require_promotable(registry, decision)

    # The files are uploaded and read back before the lock is taken, because that is slow. The version is added only
    # afterwards, so a version never exists without all its files.
    decision_digest = decision.identity
    version = _find_earlier_attempt(registry, decision_digest)
    if version:
        stored = contents.stored_files(version)
        contents.require_intact(registry, stored)
    else:
        stored = contents.store(registry, {"model": model, **attachments()}, model_digest)

    with registry.locked():
        # Another client may have changed the registry meanwhile, so the checks are repeated.
        current_version = registry.find(alias)
        if current_version and current_version.digest == model_digest:
            return Promotion(current_version, changed=False)
        _require_promotable(registry, decision)

        version = _find_earlier_attempt(registry, decision_digest)
        is_new = version is None
        if version is None:
            version = registry.add(
                run=stored.run,  # The MLflow run that stores the files, not the pipeline run.
                checksums_digest=stored.checksums_digest,
                model_digest=model_digest,
                decision_digest=decision_digest,
                compared_with=current_version,
                origin=origin or {},
            )
        if decision.limits.approval == "required":
            return Promotion(version, changed=is_new)
        return Promotion(_give_alias(registry, alias, version), changed=True)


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
    version = registry.require(reference)
    # The missing approval is waived because this call supplies it. A rollback is waived here only because
    # `_require_promotable` checks it below, where the setting `registry.repromote` can allow it.
    with release.fetch_and_check(registry, version, waive=[Obstacle.NOT_APPROVED, Obstacle.ROLLED_BACK]) as fetched:
        decision = fetched.release.decision
        if checksums.is_signed(fetched.folder / contents.CHECKSUMS_FOLDER) and not registry.config.signing_key:
            raise InputError("This version is signed, so its approval must be too. Set registry.signing_key.")
    alias = decision.limits.alias
    if alias in version.aliases:
        raise InputError(f"Version {version.version} already holds `{alias}`, so nothing was changed.")
    _require_promotable(registry, decision)
    approval_run = approvals.store(registry, version, by, reason)  # The id of the MLflow run that stores it.

    with registry.locked():
        # Another client may have changed the registry meanwhile, so the checks are repeated.
        refreshed_version = registry.require(str(version.version))
        _require_not_withdrawn(registry, version.digest, refreshed_version)
        _require_promotable(registry, decision)
        registry.set_tag(version, "approval", approval_run)
        return ApprovedVersion(_give_alias(registry, alias, version), alias)


def set_overturned_by(registry: Registry, version: Version, by: str) -> None:
    """Records that a version no longer passes now that a person has corrected its labels, or that it passes again.

    Args:
        registry: The open registry.
        version: The version that was reviewed.
        by: The reviewer's name, or "" if the version passes again.
    """
    with registry.locked():
        registry.set_tag(version, "overturned_by", by)


def roll_back(registry: Registry, alias: str, by: str, reason: str) -> RollbackResult:
    """Moves an alias back to its previous version, and marks the current one so that it may no longer ship.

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

    with registry.locked():
        if registry.require(alias).version != current_version.version:
            raise SureError(f"`{alias}` moved meanwhile, so nothing was changed. See `sure models list`.")
        # The version is marked before the alias moves. In the other order, a kill between the two steps would leave
        # it unmarked, and the next run could promote it again.
        registry.set_tag(current_version, "rolled_back", "True")
        now = datetime.now(UTC).replace(microsecond=0)
        rollback = Rollback(alias=alias, to=previous_version.version, by=by, reason=reason, time=now)
        registry.record_rollback(current_version, rollback)
        registry.move_alias(alias, previous_version)
    return RollbackResult(removed=current_version, restored=previous_version)


def _find_earlier_attempt(registry: Registry, decision_digest: str) -> Version | None:
    """Returns the version that an earlier run added for this decision, and raises if it has been withdrawn since.

    Such a version awaits approval, or its run was killed before it moved the alias.
    """
    for version in registry.versions():
        if version.decision == decision_digest:  # The field `decision` holds only a digest.
            _require_not_withdrawn(registry, version.digest, version)
            return version
    return None


def _give_alias(registry: Registry, alias: str, version: Version) -> Version:
    """Moves the alias to a version, clears any rollback of its weights, and returns the updated version.

    Callers have run `_require_promotable`, so there is a rollback to clear only if `registry.repromote` is on.
    """
    registry.move_alias(alias, version)
    for registered in registry.versions():
        if registered.rolled_back and registered.digest == version.digest:
            registry.set_tag(registered, "rolled_back", "False")
    return registry.require(alias)


def _require_promotable(registry: Registry, decision: Decision) -> None:
    """Requires that the gate compared the model with the current version, and that the model was not rolled back.

    The setting `registry.repromote` lifts the second condition.
    """
    current_version = registry.find(decision.limits.alias)
    current_digest = current_version.digest if current_version else None
    # The decision calls the current version "champion" under either alias. If there was none, both sides are None.
    if current_digest != decision.digests.get("champion"):
        raise SureError(
            f"`{decision.limits.alias}` now names another version than this model was compared with. "
            "The alias was not moved; run again to compare with that version."
        )
    # The model need not have a version yet, so this checks only its weights for a rollback.
    _require_not_withdrawn(registry, decision.digests["candidate"], version=None)


def _require_not_withdrawn(registry: Registry, model_digest: str, version: Version | None) -> None:
    """Raises if a review overturned the version, or if its weights were rolled back and `registry.repromote` is off."""
    waive = []
    if registry.config.repromote:
        waive.append(Obstacle.ROLLED_BACK)
    withdrawals = release.find_withdrawals(model_digest, version, registry.versions())
    release.require_no_obstacles(withdrawals, waive)
