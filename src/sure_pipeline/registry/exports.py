"""A version as a folder that loads in plain transformers, and that can be verified without the registry."""

import shutil
import stat
from collections.abc import Callable
from pathlib import Path

from sure_pipeline.config import RegistryConfig
from sure_pipeline.core import digests
from sure_pipeline.core.errors import SureError
from sure_pipeline.core.results import Decision
from sure_pipeline.core.versions import Version
from sure_pipeline.models.model_digests import CARD, RELEASE_DIR, own_file_hashes
from sure_pipeline.registry import approvals, contents, release, seals
from sure_pipeline.registry.store import Registry, known_versions

_STORED_CARD, _MERGED_SEAL = f"card/{CARD}", "merged-seal"


def write(
    registry: Registry, version: Version, target: Path, write_model: Callable[[Path, Decision, Path], bool]
) -> bool:
    """Writes an export, and returns whether `write_model` merged an adapter.

    It omits the report, which may show harm.
    """
    papers, config = target / RELEASE_DIR, registry.config
    with release.checked(registry, version) as (checked, stored):
        merged = write_model(stored, checked.decision, target)
        shutil.copytree(stored / contents.SEAL, papers / contents.SEAL)
        shutil.copy(stored / contents.DECISION, papers)
        shutil.copy(stored / _STORED_CARD, target)
        if merged:
            shutil.copytree(stored / "model", papers / "model")
            # Whoever exports may rightly lack the key.
            signer = config if Path(config.signing_key or "").is_file() else RegistryConfig()
            seals.write(signer, papers / _MERGED_SEAL, _merged_files(target))
    if version.approval:
        with registry.downloaded(version.approval, approvals.FOLDER) as approval:
            shutil.copytree(approval, papers / approvals.FOLDER)
    for path in target.rglob("*"):  # safetensors writes for its owner alone.
        open_to_all(path)
    return merged


def open_to_all(path: Path) -> None:
    path.chmod(stat.S_IMODE(path.stat().st_mode) | (0o555 if path.is_dir() else 0o444))


def verify(config: RegistryConfig, export: Path) -> release.Release:
    """Needs no registry. Where there is one, it also tells of a rollback or a review since the export was made."""
    papers = export / RELEASE_DIR
    listed, is_merged = seals.read(papers / contents.SEAL), (papers / _MERGED_SEAL).exists()
    gated = digests.of_files(papers / "model") if is_merged else own_file_hashes(export)
    own = {_STORED_CARD: export / CARD, contents.DECISION: papers / "decision.json"}
    found = {name: digests.of_file(path) for name, path in own.items() if path.is_file()}
    found |= {f"model/{name}": value for name, value in gated.items()}
    changed = digests.first_difference(
        {name: listed[name] for name in listed if name in own or name.startswith("model/")}, found
    )
    if is_merged and not changed:
        changed = digests.first_difference(seals.read(papers / _MERGED_SEAL), _merged_files(export))
    if changed:
        raise SureError(f"{Path(changed).name} was changed, added or lost in {export}. Export it again.")
    if is_merged:
        seals.verify_signature(config, papers / _MERGED_SEAL, "The merge, which was made without registry.signing_key,")
    approval = papers / approvals.FOLDER if (papers / approvals.FOLDER).exists() else None
    held = release.Papers(
        str(export), digests.of_value(gated), own[contents.DECISION], papers / contents.SEAL, approval
    )
    return release.check(held, config, known_versions(config))


def _merged_files(export: Path) -> dict[str, str]:
    """Returns the hashes to seal. They include the version's own list, which ties these weights to their decision."""
    return own_file_hashes(export) | {seals.LIST: digests.of_file(export / RELEASE_DIR / contents.SEAL / seals.LIST)}
