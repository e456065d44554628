"""`sure models`"""

import getpass
import json
import os
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sure_pipeline.cli.options import AsJson, By, Overrides, load_config, one_line, one_line_or_none
from sure_pipeline.core.words import printable

if TYPE_CHECKING:
    from sure_pipeline.core.versions import Version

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
    rows = [
        [str(each.version), _state(each), each.digest[:12], f"{datetime.fromtimestamp(each.created, UTC):%F %R}"]
        for each in versions
    ]
    print_table([["version", "aliases", "digest", "registered (UTC)"], *rows])


@app.command()
def show(version: Reference, as_json: AsJson = False, overrides: Overrides = None) -> None:
    """Show a version and the decision that passed it."""
    from sure_pipeline.cli.output import print_decision
    from sure_pipeline.core.results import Decision
    from sure_pipeline.registry import models

    found, stored, approval = models.show(load_config(overrides), version)
    if as_json:
        shown = found.model_dump(include={"version", "aliases", "digest", "run_id", "image"})
        shown |= {"approval": approval.model_dump(mode="json", exclude={"contents"})} if approval else {}
        print(json.dumps(shown | {"decision": stored}, indent=2))
        return
    decision = Decision.model_validate(stored)
    print(f"Version {found.version}; aliases: {_state(found) or 'none'}; digest {found.digest}")
    print(f"Run: {found.run_id or 'not recorded'}; image: {found.image or 'none'}")
    if approval or decision.limits.approval == "required":
        print(approval or "It needs an approval, and has none.")
    for each in found.rollbacks:
        print(each)
    print_decision(decision)


@app.command()
def verify(
    version: Annotated[
        str, typer.Argument(help="A version, an alias or an export's folder. Default: the current version.")
    ] = "",
    overrides: Overrides = None,
) -> None:
    """Check that a version may ship: its files, decision, signature, approval and training data."""
    from sure_pipeline.models.model_digests import is_export
    from sure_pipeline.registry import models

    exported = bool(version) and is_export(Path(version))
    name, findings = models.verify(load_config(overrides, optional=exported), version, is_export=exported)
    print(f"{name} is verified.", *findings, sep="\n  ")


@app.command()
def rollback(
    alias: Annotated[str, typer.Argument(help="`champion` or `trial`. Default: the one for gate.level.")] = "",
    by: Annotated[
        str | None, typer.Option(metavar="NAME", callback=one_line_or_none, help="Your name. Default: your login.")
    ] = None,
    reason: Annotated[
        str | None, typer.Option(metavar="TEXT", callback=one_line_or_none, help="Why you are rolling back.")
    ] = None,
    overrides: Overrides = None,
) -> None:
    """Move an alias back to its previous version."""
    from sure_pipeline.registry import models

    alias, removed, restored = models.roll_back(load_config(overrides), alias, by or _login(), reason or "")
    print(f"`{alias}` went back from version {removed.version} to version {restored.version}.")


@app.command()
def restore(version: Reference, folder: Target, overrides: Overrides = None) -> None:
    """Restore a version's exact training data, and check every hash."""
    from sure_pipeline.registry import models

    found, files = models.restore(load_config(overrides), version, folder)
    print(f"Restored the {files} files of version {found.version}'s training data to {folder}.")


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
    from sure_pipeline.serving.export import export

    if export(load_config(overrides), version, folder, merge=merge):
        print(f"Wrote {folder}, merged in the precision that was gated.")
    else:
        print(f"Wrote {folder}. These are exactly the files that were gated.")


@app.command()
def approve(
    version: Reference,
    by: By,
    reason: Annotated[str, typer.Option(metavar="TEXT", callback=one_line, help="Why it may ship.")],
    overrides: Overrides = None,
) -> None:
    """Approve a version that passed, and move the alias to it. Needed under `gate.approval: required`."""
    from sure_pipeline.registry import models

    approved, alias = models.approve(load_config(overrides), version, by, reason)
    print(f"Version {approved.version} now holds `{alias}`, approved by {by}.")


@app.command()
def history(as_json: AsJson = False, overrides: Overrides = None) -> None:
    """Show each version's results, and who approved it or rolled it back."""
    from sure_pipeline.cli.output import print_table
    from sure_pipeline.registry import models
    from sure_pipeline.report import summary

    found = models.version_history(load_config(overrides))
    if as_json:
        shown = [
            milestone.model_dump()
            | version.model_dump(include={"aliases", "rolled_back", "rollbacks", "overturned_by"}, mode="json")
            | {"approval": approval and approval.model_dump(mode="json", exclude={"contents"})}
            for version, milestone, approval in found
        ]
        print(json.dumps(shown, indent=2))
        return
    print_table(summary.trend_table([milestone for _, milestone, _ in found]))
    for version, _, approval in found:
        if notes := ". ".join(map(str, filter(None, [_state(version), approval, *version.rollbacks]))):
            print(f"Version {version.version}: {notes}")


@app.command()
def compare(first: Reference, second: Reference, as_json: AsJson = False, overrides: Overrides = None) -> None:
    """List the test items on which two versions had different outcomes."""
    from sure_pipeline.cli.output import print_table
    from sure_pipeline.registry import models
    from sure_pipeline.report import summary

    found = models.compare(load_config(overrides), first, second)
    if as_json:
        print(json.dumps({name: value for name, value in found._asdict().items() if name != "milestones"}, indent=2))
        return
    print_table(summary.trend_table(found.milestones))
    if found.differing:
        heading = ["suite", "item", *(f"version {each.version}" for each in found.milestones)]
        print_table([heading, *(list(each.values()) for each in found.differing)])
    print(f"They differ on {len(found.differing)} of the {found.shared} items that both had.")
    print(f"Only the first had {found.only_first} items, and only the second {found.only_second}.")


@app.command()
def diff(first: Reference, second: Reference, as_json: AsJson = False, overrides: Overrides = None) -> None:
    """Show what changed between two versions: settings, policy, sources, row counts and rates."""
    from sure_pipeline.cli.output import print_table
    from sure_pipeline.registry import models

    found = models.diff(load_config(overrides), first, second)
    if as_json:
        print(json.dumps(found, indent=2))
        return
    missing = found.pop("not_stored")
    for section, changes in found.items():
        if not changes:
            print(f"No change in the {section}.")
        elif section == "policy":
            print("The policy:", *map(printable, changes), sep="\n")
        else:
            rows = (
                [name, *("" if each is None else str(each) for each in pair.values())] for name, pair in changes.items()
            )
            print_table([[section, first, second], *rows])
    if missing:
        print(f"One of them stored no {', '.join(missing)}: it was trained elsewhere, or by an earlier release.")


def _login() -> str:
    try:
        return getpass.getuser()
    except KeyError:  # A container's user may have no name.
        return f"user {os.getuid()}"


def _state(version: "Version") -> str:
    flags = {"(rolled back)": version.rolled_back, "(overturned)": version.overturned_by}
    return ", ".join([*version.aliases, *(flag for flag, is_set in flags.items() if is_set)])
