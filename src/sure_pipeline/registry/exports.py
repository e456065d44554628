"""Writes and verifies an export: a model version as a folder that loads in plain transformers, with no registry.

`sure models export` writes one, and `sure serve` and `sure models verify` check one. Writing and checking both
require that the version may *ship* (be served or exported), which `release.py` decides. A *merge* folds an adapter into
its base model.

The weights and the model card are at the top. The subfolder `RELEASE_DIR` holds the files that they are checked by:

    decision.json   The gate's decision.
    seal/           The version's checksums: the hash of each of its files, and any signature of that list.
    approval/       A person's approval of the version, if it has one.
    originals/      The configuration files, as they were before the gated settings were written into those at the top.
    base/           For an unmerged adapter, its base, if that was a local folder.
    model/          After a merge, the adapter that the gate evaluated.
    merged-seal/    After a merge, the checksums of the merged weights.

The gate's report is left out, because it may show harmful answers.
"""

import shutil
import stat
from collections.abc import Callable
from pathlib import Path

from sure_pipeline.config import RegistryConfig
from sure_pipeline.core import digests
from sure_pipeline.core.deployments import AnswerSettings
from sure_pipeline.core.errors import InputError, SureError
from sure_pipeline.core.events import Merged
from sure_pipeline.core.progress import say
from sure_pipeline.core.versions import Version
from sure_pipeline.models import export_files, model_digests
from sure_pipeline.models.model_digests import CARD, CARRIED_BASE_DIR, RELEASE_DIR, own_file_hashes
from sure_pipeline.models.pins import ADAPTER_FILE
from sure_pipeline.registry import approvals, bases, checksums, contents, release
from sure_pipeline.registry.standing.records import Records
from sure_pipeline.registry.store import Registry, read_known_records

_STORED_CARD = f"card/{CARD}"
_MERGED_CHECKSUMS_FOLDER = "merged-seal"


def write(
    registry: Registry, version: Version, target: Path, write_model: Callable[[Path, AnswerSettings, Path], bool]
) -> bool:
    """Exports a version that may ship, and returns whether an adapter was merged.

    Args:
        registry: The open registry.
        version: The version to export.
        target: An empty folder.
        write_model: Writes the weights, given a folder with the version's files, its gated settings, and `target`. It
            returns whether it merged an adapter. The caller supplies it because merging needs torch.
    """
    release_folder = target / RELEASE_DIR
    with release.fetch_and_check(registry, version) as fetched:
        for doubt in fetched.release.doubts:
            say(doubt)
        settings = _get_settings(fetched.release)
        if version.kept_base:
            registry.fetch_model(version)  # This caches the base, whose own folder may have been overwritten.
        is_merged = write_model(fetched.folder, settings, target)
        shutil.copytree(fetched.folder / contents.CHECKSUMS_FOLDER, release_folder / contents.CHECKSUMS_FOLDER)
        shutil.copy(fetched.folder / contents.DECISION_FILE, target / export_files.DECISION_FILE)
        shutil.copy(fetched.folder / _STORED_CARD, target)
        if (target / ADAPTER_FILE).exists():
            _carry_local_base(target)
        elif (target / export_files.MODEL_CONFIG).exists():
            export_files.rewrite(target, settings)
        if is_merged:
            shutil.copytree(fetched.folder / "model", release_folder / "model")
            _write_merged_checksums(registry.config, target)
            _record_merge(registry, version, target)
    if version.approval:  # The id of the MLflow run that stores the approval, or "".
        with registry.downloaded(version.approval, approvals.FOLDER) as approval_folder:
            shutil.copytree(approval_folder, release_folder / approvals.FOLDER)

    # safetensors writes files that only their owner can read.
    for path in target.rglob("*"):
        make_readable_by_all(path)
    return is_merged


def make_readable_by_all(path: Path) -> None:
    """Lets every user read a file, or list and enter a folder."""
    permissions = 0o555 if path.is_dir() else 0o444
    path.chmod(stat.S_IMODE(path.stat().st_mode) | permissions)


def verify(config: RegistryConfig, export: Path) -> release.Release:
    """Checks that an export is intact and may ship.

    Args:
        config: Names the public key, and perhaps a registry. If that registry exists, the export is also refused when
            its version has since been blocked, overturned by a review or rolled back. One on a server must list it.
        export: The export's folder.
    """
    release_folder = export / RELEASE_DIR
    # Lost checksums are read as an empty list, so every file then counts as added.
    listed_hashes = checksums.read(release_folder / contents.CHECKSUMS_FOLDER)
    merged_checksums_folder = release_folder / _MERGED_CHECKSUMS_FOLDER

    # `model_hashes` must describe the files that the gate evaluated. After a merge, those are the adapter in the
    # release folder, and the merged weights at the top are checked against checksums of their own.
    if merged_checksums_folder.exists():
        model_hashes = digests.of_files(release_folder / "model")
        _require_copies_match_version(export, listed_hashes, model_hashes)
        _require_same_hashes(
            export, expected=checksums.read(merged_checksums_folder), actual=_hash_merged_files(export)
        )
        checksums.verify_signature(
            config, merged_checksums_folder, subject="The merge, which was made without registry.signing_key,"
        )
    else:
        model_hashes = _hash_original_files(export)
        _require_copies_match_version(export, listed_hashes, model_hashes)
        _require_base(export)

    approval_folder = None
    if (release_folder / approvals.FOLDER).exists():
        approval_folder = release_folder / approvals.FOLDER
    files = release.ReleaseFiles(
        name=str(export),
        model_digest=digests.of_value(model_hashes),
        decision_file=export / export_files.DECISION_FILE,
        checksums_folder=release_folder / contents.CHECKSUMS_FOLDER,
        approval_folder=approval_folder,
    )
    # So far the files only match the checksums. This checks the checksums' signature, the decision and any approval.
    records = read_known_records(config)
    checked = release.check(files, config, records)
    checked.findings.append(_require_listed(config, records, export))

    if export_files.is_rewritten(export):
        _require_unchanged(export, export_files.find_changed_file(export, _get_settings(checked)))
        checked.findings.append("Its files hold the settings that it was gated with.")
    else:
        checked.findings.append("Its files do not hold the settings that it was gated with. `sure serve` applies them.")
    return checked


def digest_contents(export: Path) -> str:
    """Returns the digest by which a registry knows an export's version, as `Version.contents`."""
    return digests.of_value(checksums.read(export / RELEASE_DIR / contents.CHECKSUMS_FOLDER))


def _require_listed(config: RegistryConfig, records: Records, export: Path) -> str:
    """Says whether the registry knows an export. Raises if it is on a server and does not, as under a wrong name."""
    contents_digest = digest_contents(export)
    for version in records.versions:
        if version.contents == contents_digest:
            return f"It is version {version.version} of `{config.name}`, which has not been withdrawn."
    if config.uri:
        raise InputError(
            f"{export} is not a version of `{config.name}` at {config.uri}, so a block or a rollback would go unseen. "
            "Set registry.name and registry.uri as they were where it was exported."
        )
    return "No registry here lists it, so nothing shows whether it has since been blocked or rolled back."


def _get_settings(checked: release.Release) -> AnswerSettings:
    assert checked.decision.deployment, "A decision that passed a model has one."
    return checked.decision.deployment.settings


def _carry_local_base(export: Path) -> None:
    """Copies an adapter's base into its export, unless it is on the Hub. `pins.read_base_pin` finds it there."""
    base = bases.find_local_base(export)
    if base is None:
        return
    files = model_digests.loaded_files(base.folder())
    (export / CARRIED_BASE_DIR).mkdir()
    for file in files:
        shutil.copyfile(file, export / CARRIED_BASE_DIR / file.name)


def _require_base(export: Path) -> None:
    """Raises if an adapter's base is a local folder, and does not have the files that were gated."""
    base = bases.find_local_base(export)
    if base is None:
        return
    if (export / CARRIED_BASE_DIR).is_dir():
        if model_digests.of_version(export / CARRIED_BASE_DIR) != base.digest:
            _require_unchanged(export, "A file of the base")
        return
    try:
        base.folder()
    except InputError:
        raise SureError(
            f"{export} needs its base in {base.name}, whose files have changed or are missing. Export it again."
        ) from None


def _hash_original_files(export: Path) -> dict[str, str]:
    """Returns the hashes of the model's files, with the originals in the place of those that were rewritten."""
    hashes = own_file_hashes(export)  # All but the model card and `RELEASE_DIR`.
    if not export_files.is_rewritten(export):
        return hashes
    originals = digests.of_files(export / export_files.ORIGINALS_DIR)
    # Any other file there would vouch for the one of the same name at the top.
    _require_unchanged(export, min(originals.keys() - set(export_files.REWRITTEN_FILES), default=None))
    for name in export_files.REWRITTEN_FILES:
        hashes.pop(name, None)
    return hashes | originals


def _require_copies_match_version(export: Path, listed_hashes: dict[str, str], model_hashes: dict[str, str]) -> None:
    """Checks the files that an export copies from its version: the evaluated model, its card and the decision."""
    # The checksums list the card and the decision by their paths in the version. This maps those to the export's paths.
    copies = {_STORED_CARD: export / CARD, contents.DECISION_FILE: export / export_files.DECISION_FILE}
    actual = {}
    for name, path in copies.items():
        if path.is_file():
            actual[name] = digests.of_file(path)
    for name, file_hash in model_hashes.items():
        actual[f"model/{name}"] = file_hash

    expected = {}
    for name, file_hash in listed_hashes.items():
        if name in copies or name.startswith("model/"):
            expected[name] = file_hash
    _require_same_hashes(export, expected, actual)


def _require_same_hashes(export: Path, expected: dict[str, str], actual: dict[str, str]) -> None:
    _require_unchanged(export, digests.first_difference(expected, actual))


def _require_unchanged(export: Path, changed_file: str | None) -> None:
    if changed_file:
        raise SureError(f"{Path(changed_file).name} was changed, added or lost in {export}. Export it again.")


def _record_merge(registry: Registry, version: Version, export: Path) -> None:
    """Tells the registry the merged tensors, so that it knows them even in a copy that lacks the release folder."""
    merge = Merged(run=version.run, weights=model_digests.of_tensors(export))
    for event in registry.events.read():
        if isinstance(event, Merged) and (event.run, event.weights) == (merge.run, merge.weights):
            return
    registry.events.append(merge)


def _write_merged_checksums(config: RegistryConfig, export: Path) -> None:
    """Writes the merged weights' checksums.

    They are unsigned if the person who exports lacks the private key. `verify` then refuses the export wherever
    `registry.public_key` is set.
    """
    has_signing_key = Path(config.signing_key or "").is_file()
    if not has_signing_key:
        config = RegistryConfig()  # The default settings name no key.
    checksums.write(config, export / RELEASE_DIR / _MERGED_CHECKSUMS_FOLDER, _hash_merged_files(export))


def _hash_merged_files(export: Path) -> dict[str, str]:
    """Returns the hashes of the merged weights, and the hash of the version's list of checksums.

    That list covers the gate's decision, so including it ties the merged weights to that decision.
    """
    version_checksums = export / RELEASE_DIR / contents.CHECKSUMS_FOLDER / checksums.LIST_FILE
    return _hash_original_files(export) | {checksums.LIST_FILE: digests.of_file(version_checksums)}
