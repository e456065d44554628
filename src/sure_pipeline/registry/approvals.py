"""Stores and checks approvals, which `sure models approve` records.

Under `gate.approval: required`, passing the release gate is not enough. A person must also approve the registered model
version before it becomes the current one, or may *ship* (be served or exported).

`checksums.py` normally writes and signs a JSON list of a version's files and their hashes. It is reused here to write
and sign an approval's fields, which is why an approval is read from `checksums.LIST_FILE`.
"""

import tempfile
from datetime import UTC, datetime
from pathlib import Path

from pydantic import BaseModel

from sure_pipeline.config import RegistryConfig
from sure_pipeline.core import artifacts
from sure_pipeline.core.errors import SureError
from sure_pipeline.core.versions import Version
from sure_pipeline.registry import checksums
from sure_pipeline.registry.store import Registry

FOLDER = "approval"


class Approval(BaseModel):
    """Who approved a version, when and why."""

    by: str
    """Whatever name someone with access to the registry typed."""
    reason: str
    time: datetime
    contents: str
    """The digest of the list of the version's files and hashes, so that no other version can reuse the approval."""

    def __str__(self) -> str:
        return f"Approved by {self.by} at {self.time:%F %R} UTC: {self.reason}"


def store(registry: Registry, version: Version, by: str, reason: str) -> str:
    """Uploads an approval, signed if there is a key, and returns the id of the MLflow run that stores it.

    The approval gets a separate MLflow run, because a file added to the version's run would break its checksums. The
    caller records that id in an event, from which `version.approval` gets it.

    Args:
        registry: The open registry.
        version: The version to approve.
        by: The approver's name.
        reason: Why it may ship.
    """
    now = datetime.now(UTC).replace(microsecond=0)
    approval = Approval(by=by, reason=reason, time=now, contents=version.contents)
    with tempfile.TemporaryDirectory() as scratch:
        checksums.write(registry.config, Path(scratch), approval.model_dump(mode="json"))
        return registry.upload({FOLDER: Path(scratch)})


def load(registry: Registry, version: Version) -> Approval | None:
    """Returns a version's approval without verifying it, or None if it has none."""
    if not version.approval:
        return None
    with registry.downloaded(version.approval, FOLDER) as folder:
        return artifacts.read_json(folder / checksums.LIST_FILE, Approval)


def verify(config: RegistryConfig, folder: Path, checksums_digest: str) -> Approval:
    """Returns an approval, after checking its signature and that it is for this version.

    Args:
        config: Names the public key.
        folder: The approval's folder.
        checksums_digest: The digest of the list of the version's files and hashes, which `contents` must equal.
    """
    checksums.verify_signature(config, folder, subject="The approval")
    approval = artifacts.read_json(folder / checksums.LIST_FILE, Approval)
    if approval.contents != checksums_digest:
        raise SureError("The approval on file is of another version. Do not trust it.")
    return approval
