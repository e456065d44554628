"""`sure models approve`: records that a person accepts a version that passed, and gives it its alias."""

from typing import NamedTuple

from sure_pipeline.core.errors import InconclusiveError, InputError
from sure_pipeline.core.events import Approved
from sure_pipeline.core.versions import Version
from sure_pipeline.registry import approvals, checksums, contents, release, upgrade
from sure_pipeline.registry.aliases import give_alias, require_not_withdrawn
from sure_pipeline.registry.standing.objections import (
    find_objections,
    list_stricter_since,
)
from sure_pipeline.registry.standing.withdrawals import Obstacle
from sure_pipeline.registry.store import Registry


class ApprovedVersion(NamedTuple):
    """A version that was approved, and the alias that it took."""

    version: Version
    alias: str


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
        return ApprovedVersion(give_alias(registry, alias, version), alias)


def _require_approvable(registry: Registry, number: int, alias: str) -> None:
    """Raises unless a version is not withdrawn, was compared with the current one, and meets the alias's terms."""
    records = registry.records()
    [version] = [version for version in records.versions if version.version == number]
    require_not_withdrawn(registry, records, version, alias)

    current_version = records.holder_of(alias)
    current_number = current_version.version if current_version else None
    if version.compared_with != current_number:
        raise InputError(
            f"`{alias}` now names another version than version {number} was compared with, so it was not moved. "
            f"Gate it again, with `sure gate --model {number} --register`."
        )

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
