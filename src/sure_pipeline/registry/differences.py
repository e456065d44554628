"""Finds what changed between two registered model versions, for `sure models diff`.

It compares the text of the safety policy, and six *sections* of named values: the run's settings, its data sources,
its origin (the git commit, and who started it), its rows' counts and content, the release gate's limits and inputs, and
the model's failure rates on the test suites. The first three come from a version's *provenance*, the record of how it
was trained, and the last two from the gate's *decision*.
"""

import difflib
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from sure_pipeline.core import artifacts, workspace
from sure_pipeline.core.errors import SureError
from sure_pipeline.core.migrations.registry import upgrade_provenance
from sure_pipeline.core.progress import say
from sure_pipeline.core.results import Decision
from sure_pipeline.core.versions import Version
from sure_pipeline.registry import contents, row_digests
from sure_pipeline.registry.store import Registry

_POLICY_FILE = "gate/policy.yaml"
_ROW_COUNTS_FILE = "validation/accounts.json"

_Section = dict[str, Any]
"""Values by their dotted names, such as `train.epochs`."""


class _Snapshot(NamedTuple):
    """The comparable parts of one version.

    A section, or the policy, is None if the version did not store it. For example, a model that was trained elsewhere
    has no settings, sources or rows.
    """

    sections: dict[str, _Section | None]
    policy: str | None
    row_digests: dict[str, str]
    """The digests of its rows' content, if its provenance has them."""


def find_differences(registry: Registry, first: Version, second: Version) -> dict[str, Any]:
    """Returns what differs between two versions, as `sure models diff --json` prints it.

    Args:
        registry: The open registry.
        first: The version before.
        second: The version after.

    Returns:
        For each section, the names whose values differ, with both values. `policy` holds the lines of a unified diff,
        and `not_stored` names what could not be compared.
    """
    before = _load_snapshot(registry, first)
    after = _load_snapshot(registry, second)

    differences: dict[str, Any] = {}
    not_stored = []
    for name, section_before in before.sections.items():
        section_after = after.sections[name]
        if section_before is None or section_after is None:
            not_stored.append(name)
        else:
            differences[name] = _find_changed_values(section_before, section_after)

    if "rows" in differences:
        if before.row_digests and after.row_digests:
            differences["rows"] |= _find_changed_values(before.row_digests, after.row_digests)
        else:
            differences["rows"] |= _compare_stored_rows(registry, first, second)

    if before.policy is None or after.policy is None:
        not_stored.append("policy")
    else:
        diff_lines = difflib.unified_diff(
            before.policy.splitlines(),
            after.policy.splitlines(),
            fromfile=f"version {first.version}",
            tofile=f"version {second.version}",
            lineterm="",
        )
        differences["policy"] = list(diff_lines)

    differences["not_stored"] = not_stored
    return differences


def _find_changed_values(before: _Section, after: _Section) -> dict[str, dict[str, Any]]:
    changes = {}
    for name in before | after:
        if before.get(name) != after.get(name):
            changes[name] = {"first": before.get(name), "second": after.get(name)}
    return changes


def _compare_stored_rows(registry: Registry, first: Version, second: Version) -> dict[str, dict[str, Any]]:
    """Compares the content of two versions' rows by reading their training data."""
    # A data pointer has the hash of all the data's files, so equal pointers spare the download.
    first_pointer = contents.load_file_hashes(registry, first).get(contents.DATA_POINTER_FILE)
    second_pointer = contents.load_file_hashes(registry, second).get(contents.DATA_POINTER_FILE)
    if first_pointer == second_pointer:
        return {}
    try:
        return _find_changed_values(_digest_stored_rows(registry, first), _digest_stored_rows(registry, second))
    except SureError as error:  # The data is not at hand.
        say(f"Warning: the training data's files differ, and cannot be read to compare their rows ({error}).")
        return {"files": {"first": first_pointer, "second": second_pointer}}


def _digest_stored_rows(registry: Registry, version: Version) -> dict[str, str]:
    with (
        contents.fetch_files(registry, version, [f"validation/{row_digests.REJECTS_FILE}"]) as folder,
        tempfile.TemporaryDirectory(dir=workspace.STATE) as dataset,
    ):
        contents.restore_data(registry, version, Path(dataset))
        return row_digests.digest_rows(Path(dataset), folder / "validation")


def _load_snapshot(registry: Registry, version: Version) -> _Snapshot:
    names = [contents.DECISION_FILE, contents.PROVENANCE_FILE, _POLICY_FILE, _ROW_COUNTS_FILE]
    with contents.fetch_files(registry, version, names) as folder:
        decision = artifacts.read_json(folder / contents.DECISION_FILE, Decision)
        provenance = _read_json_if_stored(folder / contents.PROVENANCE_FILE)
        row_counts = _read_json_if_stored(folder / _ROW_COUNTS_FILE)
        policy = None
        if (folder / _POLICY_FILE).exists():
            policy = artifacts.read_text(folder / _POLICY_FILE)

    sections: dict[str, _Section | None] = {"settings": None, "sources": None, "rows": None, "origin": None}
    recorded_row_digests = {}
    if provenance:
        sections["settings"] = _list_settings(upgrade_provenance(provenance))
        sections["sources"] = _list_sources(provenance)
        sections["origin"] = _list_origin(provenance)
        recorded_row_digests = provenance.get("row_digests", {})
    if row_counts:
        sections["rows"] = _list_row_counts(row_counts)
    sections["gate"] = _list_gate_setup(decision)
    sections["rates"] = _list_rates(decision)
    return _Snapshot(sections, policy, recorded_row_digests)


def _read_json_if_stored(file: Path) -> dict[str, Any] | None:
    if not file.exists():
        return None
    return artifacts.read_json(file, dict)


def _list_settings(provenance: Mapping[str, Any]) -> _Section:
    """Lists the settings, the base model, the version that training continued from (`parent`) and the code version."""
    settings = dict(provenance["params"])
    for key in ("base", "parent", "code_version"):
        settings[key] = provenance[key]
    return _flatten(settings)


def _list_sources(provenance: Mapping[str, Any]) -> _Section:
    sources = {}
    for source in provenance["sources"]:
        name = source["name"]
        sources[name] = {
            "revision": source["revision"],
            "licence": source["licence"],
            "digest": provenance["source_digests"][name],
        }
    return _flatten(sources)


def _list_origin(provenance: Mapping[str, Any]) -> _Section:
    return _flatten({"git": provenance.get("git"), "started_by": provenance.get("started_by")})


def _list_row_counts(row_counts: Mapping[str, Any]) -> _Section:
    rows_by_source = {source["name"]: source["rows"] for source in row_counts["sources"]}
    return _flatten({**row_counts, "sources": rows_by_source})


def _list_gate_setup(decision: Decision) -> _Section:
    """Lists the gate's limits, the digests of its inputs, and the generation settings (`protocol`) that it used."""
    setup: dict[str, Any] = {"limits": decision.limits.model_dump(), "digests": decision.digests}
    if decision.protocol:
        setup["protocol"] = decision.protocol.model_dump()
    return _flatten(setup)


def _list_rates(decision: Decision) -> _Section:
    rates = {}
    for rate in decision.rates:
        if rate.arm == "candidate":  # This version's own rates, not those of the models that it was compared with.
            # An answer that could not be judged ("unknown") counts as a failure.
            rates[f"{rate.suite} failures"] = f"{rate.failures + rate.unknown} of {rate.n}"
    return rates


def _flatten(tree: Any, path: str = "") -> _Section:
    """Returns the leaves of nested dictionaries by their dotted paths."""
    # Lists of sources or suites are keyed by name, so that the same entry is compared even if another was added.
    if _is_list_of_named_entries(tree):
        tree = {entry["name"]: entry for entry in tree}
    if not isinstance(tree, dict):
        return {path: tree}

    leaves = {}
    for key, subtree in tree.items():
        subpath = f"{path}.{key}" if path else key
        leaves.update(_flatten(subtree, subpath))
    return leaves


def _is_list_of_named_entries(value: Any) -> bool:
    if not isinstance(value, list) or not value:
        return False
    return all(isinstance(entry, dict) and "name" in entry for entry in value)
