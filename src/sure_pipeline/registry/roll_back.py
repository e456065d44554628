"""`sure models rollback`: withdraws the version that holds an alias, and gives the alias to the one before it."""

from typing import NamedTuple

from sure_pipeline.core.errors import BlockedError, InputError, SureError
from sure_pipeline.core.events import RolledBack
from sure_pipeline.core.versions import Version
from sure_pipeline.registry import release
from sure_pipeline.registry.standing.calibrations import describe_calibration, find_failed_calibrations
from sure_pipeline.registry.standing.reasons import is_reason_unspent
from sure_pipeline.registry.store import Registry


class RollbackResult(NamedTuple):
    """The version that lost an alias, and the one that got it back."""

    removed: Version
    restored: Version


def roll_back(registry: Registry, alias: str, by: str, reason: str) -> RollbackResult:
    """Moves an alias back to its previous version, and withdraws the current one.

    Args:
        registry: The open registry.
        alias: `champion` or `trial`.
        by: Who rolls it back.
        reason: Why, or "".
    """
    current_version, previous_version, accepted = _plan_rollback(registry, alias)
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


def can_roll_back(registry: Registry, alias: str) -> bool:
    """Returns whether `roll_back` would find a version to go back to. It changes nothing."""
    try:
        _plan_rollback(registry, alias)
    except SureError:
        return False
    return True


def _plan_rollback(registry: Registry, alias: str) -> tuple[Version, Version, str]:
    """Returns the alias's version, the one to go back to, and any reason that accepts the latter's faults."""
    current_version = registry.require(alias)
    if alias not in current_version.aliases:  # `require` also accepts a version's number.
        raise InputError(f"{alias} is a version. Name the alias to roll back: champion or trial.")
    if current_version.compared_with is None:
        raise InputError(f"No version held `{alias}` before version {current_version.version}, so nothing was changed.")

    # The gate compared the current version with the one that had the alias before it.
    previous_version = registry.require(str(current_version.compared_with))
    release.check_version(registry, previous_version)  # Raises unless that version may still ship.
    accepted = _require_no_known_faults(registry, alias, previous_version, current_version)
    return current_version, previous_version, accepted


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
