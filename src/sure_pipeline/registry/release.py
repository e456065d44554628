"""Checks whether a registered model version may *ship*: be served or exported.

This is the only such check. Serving, exporting, verifying, approving and rolling back all call it. A version may ship
if:

- its files are intact, and its weights are those that passed the release gate;
- no later gate has blocked it;
- no review (a person's correction of the judge's labels) has overturned that pass;
- its weights were not rolled back; and
- it has an approval, where its gate required one.

A failure of the first is damage or forgery, and raises `SureError`. The others are *obstacles*, which
`standing/withdrawals.py` finds in the registry's records. They raise `BlockedError` unless the caller waives them.
"""

import contextlib
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from sure_pipeline.config import RegistryConfig
from sure_pipeline.core import artifacts, digests
from sure_pipeline.core.errors import BlockedError, SureError
from sure_pipeline.core.results import Decision
from sure_pipeline.core.versions import Version
from sure_pipeline.registry import approvals, bases, checksums, contents
from sure_pipeline.registry.standing.calibrations import describe_calibration, find_failed_calibrations
from sure_pipeline.registry.standing.records import Records
from sure_pipeline.registry.standing.withdrawals import Obstacle, find_withdrawals
from sure_pipeline.registry.store import Registry


class ReleaseFiles(NamedTuple):
    """The files that vouch for a model, in the registry or in an *export* (a version copied out to a folder)."""

    name: str
    """What messages call it, such as "Version 3"."""
    model_digest: str
    decision_file: Path
    checksums_folder: Path
    approval_folder: Path | None
    """None if nobody has approved it."""


@dataclass(frozen=True)
class Release:
    """The result of a check that raised nothing. Despite the name, the model may ship only if `waived` is empty."""

    decision: Decision
    findings: list[str]
    """A sentence for each thing that was checked."""
    waived: list[str]
    """A sentence for each obstacle that was found, but that the caller had waived."""
    doubts: list[str]
    """Those of `findings` that warn of what has been learned since the pass, though it withdraws nothing."""


class FetchedRelease(NamedTuple):
    """A checked version, and a temporary folder with all its files."""

    release: Release
    folder: Path


def check(files: ReleaseFiles, config: RegistryConfig, records: Records, waive: Collection[Obstacle] = ()) -> Release:
    """Checks that a model may ship.

    Args:
        files: What vouches for the model. The caller has checked every file against the checksums.
        config: Names the public key.
        records: The versions and what has happened to them. Empty if there is no registry.
        waive: The obstacles to overlook.

    Raises:
        SureError: The files are damaged or forged.
        BlockedError: The files are sound, but the model may not ship.
    """
    decision = artifacts.read_json(files.decision_file, Decision)
    checksums_digest = digests.of_value(checksums.read(files.checksums_folder))
    # The "candidate" is the model that the gate evaluated.
    if decision.verdict != "pass" or decision.digests.get("candidate") != files.model_digest:
        raise SureError(f"{files.name} does not hold a model together with the decision that passed it.")
    version = _find_by_checksums(records.versions, checksums_digest)
    # The gate has two levels: `release`, and `trial`, which demands less. The alias `champion`, which names the version
    # in use, is only for a pass at `release`.
    if version and "champion" in version.aliases and decision.limits.level != "release":
        raise SureError(f"{files.name} holds `champion`, but passed only a trial. Move the alias back.")
    findings = [
        "Every file matches its hash.",  # The caller has checked that.
        f"The weights passed the gate at level {decision.limits.level}.",
        checksums.verify_signature(config, files.checksums_folder),
    ]

    doubts = []
    if version:
        doubts = _warn_of_failed_judge(records, version) + _warn_of_failures_beside(records, version)
    findings += doubts

    assert decision.deployment, "A decision that names its candidate has one."
    obstacles = find_withdrawals(decision.deployment, version, records)
    if files.approval_folder:
        approval = approvals.verify(config, files.approval_folder, checksums_digest)
        findings.append(str(approval))
    elif decision.limits.approval == "required":
        obstacles[Obstacle.NOT_APPROVED] = f"{files.name} needs an approval, and has none. See `sure models approve`."
    require_no_obstacles(obstacles, waive)
    # Any obstacle that was not waived has raised, so all that remain were waived.
    return Release(decision, findings, waived=list(obstacles.values()), doubts=doubts)


def require_no_obstacles(obstacles: dict[Obstacle, str], waive: Collection[Obstacle] = ()) -> None:
    """Raises `BlockedError` with the messages of the obstacles that are not waived, if there are any."""
    messages = [message for obstacle, message in obstacles.items() if obstacle not in waive]
    if messages:
        raise BlockedError(" ".join(messages))


def check_version(registry: Registry, version: Version, waive: Collection[Obstacle] = ()) -> Release:
    """Checks that a registered version may ship, for a caller that needs none of its files.

    Args:
        registry: The open registry.
        version: The version to check.
        waive: The obstacles to overlook.
    """
    with fetch_and_check(registry, version, waive) as fetched:
        return fetched.release


@contextlib.contextmanager
def fetch_and_check(registry: Registry, version: Version, waive: Collection[Obstacle] = ()) -> Iterator[FetchedRelease]:
    """Downloads a registered version, checks that it may ship, and yields the result with the files.

    Args:
        registry: The open registry.
        version: The version to check.
        waive: The obstacles to overlook.
    """
    with contextlib.ExitStack() as downloads:
        folder = downloads.enter_context(contents.fetch_all(registry, contents.stored_files(version)))
        approval_folder = None
        if version.approval:
            approval_folder = downloads.enter_context(registry.downloaded(version.approval, approvals.FOLDER))
        files = ReleaseFiles(
            name=f"Version {version.version}",
            model_digest=version.digest,
            decision_file=folder / contents.DECISION_FILE,
            checksums_folder=folder / contents.CHECKSUMS_FOLDER,
            approval_folder=approval_folder,
        )
        # `fetch_all` has checked the files against the checksums. This checks that the weights in those checksums
        # are the ones that the version's record names.
        model_hashes = digests.select_subfolder(checksums.read(files.checksums_folder), "model")
        if digests.of_value(model_hashes) != version.digest:
            raise SureError(
                f"{files.name} is listed with other weights than it holds. Restore the registry from a backup."
            )
        bases.require_sound(registry, version, folder / "model")
        yield FetchedRelease(check(files, registry.config, registry.records(), waive), folder)


def _warn_of_failed_judge(records: Records, version: Version) -> list[str]:
    """Returns a warning for each calibration that a version's judge has failed.

    That withdraws nothing. All the versions may share the judge, and there would then be none to roll back to.
    """
    registration = records.registration_of(version)
    if registration is None:
        return []
    warnings = []
    for calibration in find_failed_calibrations(records, registration.terms):
        description = describe_calibration(calibration, registration.terms)
        warnings.append(f"Warning: its judge is in doubt. {description} Gate it with another.")
    return warnings


def _warn_of_failures_beside(records: Records, version: Version) -> list[str]:
    """Returns a warning for each limit that a version has exceeded as it answered beside a candidate."""
    return [f"Warning: it has answered beside a candidate. {fault}" for fault in records.faults_beside(version)]


def _find_by_checksums(versions: Sequence[Version], checksums_digest: str) -> Version | None:
    """Returns the version that has these checksums, or None. An export has no number, so it is recognised this way."""
    for version in versions:
        if version.contents == checksums_digest:  # `contents` is the digest of a version's checksums.
            return version
    return None
