"""Moves an alias: forward only to the model that passed and past the holder it was compared with, or back."""

from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from pathlib import Path

from sure_pipeline.core import digests
from sure_pipeline.core.errors import InputError, SureError
from sure_pipeline.core.results import Decision
from sure_pipeline.core.versions import Rollback, Version
from sure_pipeline.models import model_digests
from sure_pipeline.registry import approvals, contents, release, seals
from sure_pipeline.registry.store import Registry


def promote(
    registry: Registry,
    decision: Decision,
    model: Path,
    attachments: Callable[[], Mapping[str, Path]],
    origin: Mapping[str, str] | None = None,
) -> tuple[Version, bool]:
    """Returns the model's version, and whether anything changed. `attachments` is called only for a new version."""
    decision.require_pass("Nothing was registered.")
    digest, alias = model_digests.of_version(model), decision.limits.alias
    if digest != decision.digests.get("candidate"):
        raise SureError(f"The files in {model} are not the ones that were gated. Nothing was registered.")
    holder = registry.find(alias)
    if holder and holder.digest == digest:
        release.refuse(release.withdrawals(digest, holder, registry.versions()))
        return holder, False
    _require_free(registry, decision)
    decided, waits = digests.of_value(decision), decision.limits.approval == "required"

    def added() -> Version | None:
        """Returns the version that an earlier run added, if it awaits approval or was killed before moving the
        alias.
        """
        if found := next((each for each in registry.versions() if each.decision == decided), None):
            _require_standing(registry, found.digest, found)
        return found

    # The slow part comes before the lock, and no version exists until its files have been read back whole.
    if version := added():
        contents.check(registry, version.run, version.contents)
    stored = version or contents.store(registry, {"model": model, **attachments()}, digest)
    with registry.locked():
        holder = registry.find(alias)
        if holder and holder.digest == digest:
            return holder, False
        _require_free(registry, decision)
        if (version := added()) and waits:
            return version, False
        version = version or registry.add(
            stored.run, stored.contents, digest, decided, holder.version if holder else None, origin or {}
        )
        return version if waits else _move(registry, alias, version), True


def describe_promotion(version: Version, alias: str, *, changed: bool) -> str:
    """What `promote` did, in words."""
    number = version.version
    if alias not in version.aliases:
        opening = f"Registered version {number}." if changed else f"This model is already version {number}."
        return f"{opening} It takes `{alias}` once approved: sure models approve {number} --by NAME --reason TEXT"
    if changed:
        return f"Registered version {number} as `{alias}`."
    return f"Version {number} already holds `{alias}`; no version was added."


def approve(registry: Registry, reference: str, by: str, reason: str) -> tuple[Version, str]:
    """Returns the version and its alias."""
    version = registry.require(reference)
    with release.checked(registry, version, waive=("not approved", "rolled back")) as (checked, folder):
        decision = checked.decision
        if seals.is_signed(folder / contents.SEAL) and not registry.config.signing_key:
            raise InputError("This version is signed, so its approval must be too. Set registry.signing_key.")
    alias = decision.limits.alias
    if alias in version.aliases:
        raise InputError(f"Version {version.version} already holds `{alias}`, so nothing was changed.")
    _require_free(registry, decision)
    approval = approvals.store(registry, version, by, reason)
    with registry.locked():
        _require_standing(registry, version.digest, registry.require(str(version.version)))
        _require_free(registry, decision)
        registry.mark(version, "approval", approval)
        return _move(registry, alias, version), alias


def overturn(registry: Registry, version: Version, by: str) -> None:
    """Records whose review a version no longer passes. With no name, it passes again."""
    with registry.locked():
        registry.mark(version, "overturned_by", by)


def roll_back(registry: Registry, alias: str, by: str, reason: str) -> tuple[Version, Version]:
    """Returns the holder that was removed, and the one restored."""
    holder = registry.require(alias)
    if alias not in holder.aliases:
        raise InputError(f"{alias} is a version. Name the alias to roll back: champion or trial.")
    if holder.compared_with is None:
        raise InputError(f"No version held `{alias}` before version {holder.version}, so nothing was changed.")
    previous = registry.require(str(holder.compared_with))
    with release.checked(registry, previous):
        pass
    with registry.locked():
        if registry.require(alias).version != holder.version:
            raise SureError(f"`{alias}` moved meanwhile, so nothing was changed. See `sure models list`.")
        # First, so that a kill between the two never lets the next run promote it again.
        registry.mark(holder, "rolled_back", "True")
        time = datetime.now(UTC).replace(microsecond=0)
        registry.record(holder, Rollback(alias=alias, to=previous.version, by=by, reason=reason, time=time))
        registry.move_alias(alias, previous)
    return holder, previous


def _move(registry: Registry, alias: str, version: Version) -> Version:
    registry.move_alias(alias, version)
    for each in registry.versions():
        if each.rolled_back and each.digest == version.digest:
            registry.mark(each, "rolled_back", "False")
    return registry.require(alias)


def _require_free(registry: Registry, decision: Decision) -> None:
    """Requires that the alias's holder is the one it was compared with, and that this model was never rolled back."""
    holder = registry.find(decision.limits.alias)
    if (holder.digest if holder else None) != decision.digests.get("champion"):
        raise SureError(
            f"`{decision.limits.alias}` now names another version than this model was compared with. "
            "The alias was not moved; run again to compare with that version."
        )
    _require_standing(registry, decision.digests["candidate"], None)


def _require_standing(registry: Registry, digest: str, version: Version | None) -> None:
    waived: list[release.Obstacle] = ["rolled back"] if registry.config.repromote else []
    release.refuse(release.withdrawals(digest, version, registry.versions()), waived)
