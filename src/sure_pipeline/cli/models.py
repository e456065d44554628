"""The commands under `sure models`, which inspect and change the registry of models that passed the release gate.

A *version* is one registered model. An *alias* is a movable name for the current version: `champion` for
`gate.level: release`, and `trial` for `gate.level: trial`. To *ship* is to be served or exported. Each command imports
what it needs when it runs, so that `sure --help` starts quickly.

In a command's arguments, `version` is the text that the user typed. `record` is the `Version` that it names, in which:

- `version` is the version's number, and `digest` identifies its model's files.
- `run` is the MLflow run that stores its files, whereas `run_id` is the pipeline run that registered it.
- `image` is that pipeline run's container image.

A *decision* is the gate's full result for a version. A *milestone* is the version's failure rates in that decision.
"""

import json
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sure_pipeline.cli.options import AsJson, By, Overrides, load_config, one_line, one_line_or_none
from sure_pipeline.core.actor import describe_actor
from sure_pipeline.core.words import printable

if TYPE_CHECKING:
    from sure_pipeline.core.versions import Version
    from sure_pipeline.registry.approvals import Approval
    from sure_pipeline.registry.history import HistoryEntry

app = typer.Typer(help="List, verify, approve, export and roll back registered versions.", no_args_is_help=True)

Reference = Annotated[str, typer.Argument(help="A version's number, or an alias.")]
Target = Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")]


@app.command("list")
def list_versions(as_json: AsJson = False, overrides: Overrides = None) -> None:
    """List the registered versions."""
    from sure_pipeline import api
    from sure_pipeline.cli.output import print_table

    versions = api.versions(overrides=overrides or [])
    if as_json:
        print(json.dumps([version.model_dump(include={"version", "aliases", "digest"}) for version in versions]))
        return
    rows = [["version", "aliases", "digest", "registered (UTC)"]]
    for version in versions:
        registered = datetime.fromtimestamp(version.created, UTC)
        rows.append([str(version.version), _describe_state(version), version.digest[:12], f"{registered:%F %R}"])
    print_table(rows)


@app.command()
def show(version: Reference, as_json: AsJson = False, overrides: Overrides = None) -> None:
    """Show a version and the decision that passed it."""
    from sure_pipeline.cli.output import print_full_decision
    from sure_pipeline.core import artifacts
    from sure_pipeline.core.results import Decision
    from sure_pipeline.registry import approvals, contents, parents
    from sure_pipeline.registry.store import open_registry

    with open_registry(load_config(overrides).registry) as registry:
        record = registry.require(version)
        # The decision is read as a plain dict, so that --json prints it exactly as stored, even in an older format.
        with registry.downloaded(record.run, contents.DECISION_FILE) as file:
            stored_decision = artifacts.read_json(file, dict)
        approval = approvals.load(registry, record)
        provenance = parents.load_provenance(registry, record)

    if as_json:
        fields = record.model_dump(
            include={"version", "aliases", "digest", "run_id", "image", "blocks", "weaker_terms", "weaker_terms_reason"}
        )
        if approval:
            fields["approval"] = _approval_to_json(approval)
        fields["decision"] = stored_decision
        print(json.dumps(fields, indent=2))
        return

    decision = Decision.model_validate(stored_decision)
    print(f"Version {record.version}; aliases: {_describe_state(record) or 'none'}; digest {record.digest}")
    print(f"Run: {record.run_id or 'not recorded'}; image: {record.image or 'none'}")
    if provenance and provenance.started_by:
        print(printable(f"Started by {provenance.started_by}"))
    if provenance and provenance.git:
        changes = ", with uncommitted changes" if provenance.git.dirty else ""
        print(f"Workspace at commit {provenance.git.commit}{changes}")
    if approval:
        print(approval)
    elif decision.limits.approval == "required":
        print("It needs an approval, and has none.")
    for past_rollback in record.rollbacks:
        print(past_rollback)
    for block in record.blocks:
        print(printable(f"It has been blocked since. {block}"))
    print_full_decision(decision)


@app.command()
def verify(
    version: Annotated[
        str, typer.Argument(help="A version, an alias or an export's folder. Default: the current version.")
    ] = "",
    overrides: Overrides = None,
) -> None:
    """Check that a version may ship: its files, decision, signature, approval and training data."""
    from sure_pipeline.models.model_digests import is_export
    from sure_pipeline.registry import exports, parents
    from sure_pipeline.registry.store import open_registry

    # A failed check raises. `findings` are only the sentences that say what was checked.
    if version and is_export(Path(version)):
        # An export may be verified outside any workspace, so params.yaml need not exist.
        config = load_config(overrides, file_is_optional=True)
        findings = exports.verify(config.registry, Path(version)).findings
        print(f"The export in {version} is verified.")
    else:
        config = load_config(overrides)
        with open_registry(config.registry) as registry:
            record = registry.require(version or config.gate.alias)
            findings = parents.verify_with_data(registry, record)
        print(f"Version {record.version} is verified.")
    for finding in findings:
        print(f"  {finding}")


@app.command()
def rollback(
    alias: Annotated[str, typer.Argument(help="`champion` or `trial`. Default: the one for gate.level.")] = "",
    by: Annotated[
        str | None,
        typer.Option(metavar="NAME", callback=one_line_or_none, help="Your name. Default: your login or CI job."),
    ] = None,
    reason: Annotated[
        str | None, typer.Option(metavar="TEXT", callback=one_line_or_none, help="Why you are rolling back.")
    ] = None,
    overrides: Overrides = None,
) -> None:
    """Move an alias back to its previous version."""
    from sure_pipeline.registry.roll_back import roll_back
    from sure_pipeline.registry.store import open_registry

    config = load_config(overrides)
    alias = alias or config.gate.alias
    by = by or describe_actor()
    with open_registry(config.registry) as registry:
        removed, restored = roll_back(registry, alias, by, reason or "")
    print(f"`{alias}` went back from version {removed.version} to version {restored.version}.")


@app.command()
def restore(version: Reference, folder: Target, overrides: Overrides = None) -> None:
    """Restore a version's exact training data, and check every hash."""
    from sure_pipeline.core.processes import atomic_folder
    from sure_pipeline.registry import parents
    from sure_pipeline.registry.store import open_registry

    config = load_config(overrides)
    with atomic_folder(folder) as partial_folder, open_registry(config.registry) as registry:
        record = registry.require(version)
        # A version that was trained further from an earlier one has learned that one's data too.
        file_count = parents.restore_with_ancestors(registry, record, partial_folder)
    print(f"Restored the {file_count} files of version {record.version}'s training data to {folder}.")


@app.command()
def export(
    version: Reference,
    folder: Target,
    merge: Annotated[
        bool, typer.Option(help="An adapter is merged into its base by default. Unmerged, it needs PEFT.")
    ] = True,
    overrides: Overrides = None,
) -> None:
    """Write a version as weights that plain transformers loads, with its model card, decision and checksums."""
    from sure_pipeline.serving.export import describe_adapter_use, export

    is_merged = export(load_config(overrides), version, folder, merge=merge)
    loading_code = describe_adapter_use(folder)
    if loading_code:
        print(f"Wrote {folder}. An adapter cannot hold the gated settings. Run it with `sure serve`, or load it so:")
        print(f"\n{loading_code}")
    elif is_merged:
        print(f"Wrote {folder}, merged in the precision that was gated. Plain transformers decodes it as the gate did.")
    else:
        print(f"Wrote {folder}, with exactly the gated weights. Plain transformers decodes it as the gate did.")


@app.command()
def approve(
    version: Reference,
    by: By,
    reason: Annotated[str, typer.Option(metavar="TEXT", callback=one_line, help="Why it may ship.")],
    overrides: Overrides = None,
) -> None:
    """Approve a version that passed, and move the alias to it. Needed under `gate.approval: required`."""
    from sure_pipeline.registry.approve import approve as approve_version
    from sure_pipeline.registry.store import open_registry

    with open_registry(load_config(overrides).registry) as registry:
        approved, alias = approve_version(registry, version, by, reason)
    print(f"Version {approved.version} now holds `{alias}`, approved by {by}.")


@app.command()
def history(as_json: AsJson = False, overrides: Overrides = None) -> None:
    """Show each version's results, and who approved it or rolled it back."""
    from sure_pipeline.cli.output import print_table
    from sure_pipeline.registry.history import load_history
    from sure_pipeline.registry.store import open_registry
    from sure_pipeline.report import summary

    with open_registry(load_config(overrides).registry) as registry:
        entries = load_history(registry)
    if as_json:
        print(json.dumps([_history_entry_to_json(entry) for entry in entries], indent=2))
        return
    print_table(summary.build_trend_table([entry.milestone for entry in entries]))
    for entry in entries:
        notes = [_describe_state(entry.version), entry.approval, *entry.version.rollbacks]
        text = ". ".join(str(note) for note in notes if note)
        if text:
            print(f"Version {entry.version.version}: {text}")


@app.command()
def events(as_json: AsJson = False, overrides: Overrides = None) -> None:
    """List the registry's log: every pass, block, registration, review, failed calibration, approval and rollback."""
    from sure_pipeline.cli.output import print_table
    from sure_pipeline.registry.history import summarize_events
    from sure_pipeline.registry.store import open_registry

    with open_registry(load_config(overrides).registry) as registry:
        summaries = summarize_events(registry.records())
    if as_json:
        print(json.dumps([summary._asdict() for summary in summaries], indent=2))
        return
    print_table([["time (UTC)", "event", "by", "model", "details"], *[list(summary) for summary in summaries]])


@app.command()
def compare(first: Reference, second: Reference, as_json: AsJson = False, overrides: Overrides = None) -> None:
    """List the test items on which two versions had different outcomes."""
    from sure_pipeline.cli.output import print_table
    from sure_pipeline.registry.history import compare_outcomes
    from sure_pipeline.registry.store import open_registry
    from sure_pipeline.report import summary

    with open_registry(load_config(overrides).registry) as registry:
        comparison = compare_outcomes(registry, registry.require(first), registry.require(second))
    if as_json:
        fields = {
            "shared": comparison.shared,
            "only_first": comparison.only_first,
            "only_second": comparison.only_second,
            "differing": [item._asdict() for item in comparison.differing],
        }
        print(json.dumps(fields, indent=2))
        return

    print_table(summary.build_trend_table(comparison.milestones))
    if comparison.differing:
        version_names = [f"version {milestone.version}" for milestone in comparison.milestones]
        rows = [["suite", "item", *version_names]]
        for item in comparison.differing:
            # `item.item` is the test item's name in its suite. `first` and `second` are the two versions' outcomes.
            rows.append([item.suite, item.item, item.first, item.second])
        print_table(rows)
    print(f"They differ on {len(comparison.differing)} of the {comparison.shared} items that both had.")
    print(f"Only the first had {comparison.only_first} items, and only the second {comparison.only_second}.")


@app.command()
def diff(first: Reference, second: Reference, as_json: AsJson = False, overrides: Overrides = None) -> None:
    """Show what changed between two versions: settings, policy, sources, rows and rates."""
    from sure_pipeline.cli.output import print_table
    from sure_pipeline.registry.differences import find_differences
    from sure_pipeline.registry.store import open_registry

    with open_registry(load_config(overrides).registry) as registry:
        differences = find_differences(registry, registry.require(first), registry.require(second))
    if as_json:
        print(json.dumps(differences, indent=2))
        return

    not_stored = differences.pop("not_stored")  # The sections that could not be compared. Every other key is a section.
    for section, changes in differences.items():
        if not changes:
            print(f"No change in the {section}.")
        elif section == "policy":  # Its changes are the lines of a unified diff, and not values by name.
            print("The policy:")
            for line in changes:
                print(printable(line))
        else:
            rows = [[section, first, second]]
            for name, change in changes.items():
                rows.append([name, _format_cell(change["first"]), _format_cell(change["second"])])
            print_table(rows)
    if not_stored:
        print(f"One of them stored no {', '.join(not_stored)}: it was trained elsewhere, or by an earlier release.")


def _describe_state(version: "Version") -> str:
    """Returns a version's aliases, and whether it was rolled back, overturned or blocked, or "" if none applies.

    A version is overturned if it no longer passes since a person corrected the judge's labels.
    """
    labels = list(version.aliases)
    if version.rolled_back:
        labels.append("(rolled back)")
    elif version.shares_rollback_of:
        labels.append(f"(rolled back as version {version.shares_rollback_of})")
    elif version.rollbacks:
        labels.append("(promoted again)")
    if version.overturned_by:
        labels.append("(overturned)")
    elif version.blocks:
        labels.append("(blocked)")
    return ", ".join(labels)


def _approval_to_json(approval: "Approval") -> dict[str, Any]:
    """Returns who approved, when and why. `contents` is left out: it is only the digest that names the version."""
    return approval.model_dump(mode="json", exclude={"contents"})


def _history_entry_to_json(entry: "HistoryEntry") -> dict[str, Any]:
    fields = entry.milestone.model_dump()
    fields |= entry.version.model_dump(include={"aliases", "rolled_back", "rollbacks", "overturned_by"}, mode="json")
    fields["approval"] = None
    if entry.approval:
        fields["approval"] = _approval_to_json(entry.approval)
    return fields


def _format_cell(value: object) -> str:
    if value is None:
        return ""
    return str(value)
