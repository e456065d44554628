"""`sure models`"""

import functools
import json
from contextlib import AbstractContextManager
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sure_pipeline.cli.options import AsJson, By, Overrides, said
from sure_pipeline.core.workspace import filled

if TYPE_CHECKING:
    from sure_pipeline.core.results import Version
    from sure_pipeline.registry.store import Registry

app = typer.Typer(help="The registry.", no_args_is_help=True)
Reference = Annotated[str, typer.Argument(help="A version's number, or an alias.")]
Target = Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")]


@app.command("list")
def list_versions(as_json: AsJson = False, overrides: Overrides = None) -> None:
    """List the registered versions."""
    from sure_pipeline import api
    from sure_pipeline.cli.printing import print_table

    versions = api.versions(overrides=overrides or [])
    if as_json:
        print(json.dumps([version.model_dump(include={"version", "aliases", "digest"}) for version in versions]))
        return
    rows = [
        [
            str(each.version),
            _standing(each),
            each.digest[:12],
            f"{datetime.fromtimestamp(each.created, UTC):%F %R}",
        ]
        for each in versions
    ]
    print_table([["version", "aliases", "digest", "registered (UTC)"], *rows])


@app.command()
def show(
    version: Reference,
    as_json: AsJson = False,
    overrides: Overrides = None,
) -> None:
    """Show a version and the decision that passed it."""
    from sure_pipeline.cli.printing import print_decision
    from sure_pipeline.registry import approvals, contents

    with _registry(overrides) as registry:
        found = registry.require(version)
        decision, approval = contents.decision_of(registry, found), approvals.of(registry, found)
    if as_json:
        shown = found.model_dump(include={"version", "aliases", "digest", "run_id", "image"})
        shown |= {"approval": approval.model_dump(mode="json", exclude={"contents"})} if approval else {}
        print(json.dumps(shown | {"decision": decision.model_dump(mode="json", exclude_unset=True)}, indent=2))
    else:
        print(f"Version {found.version}; aliases: {_standing(found) or 'none'}; digest {found.digest}")
        print(f"Run: {found.run_id or 'not recorded'}; image: {found.image or 'none'}")
        for line in [str(approval)] if approval else approvals.lacking(decision):
            print(line)
        print_decision(decision)


@app.command()
def verify(
    version: Annotated[str, typer.Argument(help="Or an export's folder. Default: the alias of gate.level.")] = "",
    overrides: Overrides = None,
) -> None:
    """Check a version's files, decision, signature, approval and training data."""
    from sure_pipeline.config import params
    from sure_pipeline.models.pins import is_export
    from sure_pipeline.registry import contents, exports

    if version and is_export(Path(version)):
        _, findings = exports.verify(params.load_optional(overrides or []).registry, Path(version))
        print(f"The export in {version} is sound.", *findings, sep="\n  ")
        return
    with _registry(overrides) as registry:
        found = registry.require(version or params.load_config(overrides or []).gate.alias)
        _, findings = contents.verify(registry, found)
    print(f"Version {found.version} is sound.", *findings, sep="\n  ")


@app.command()
def rollback(
    alias: Annotated[str, typer.Argument(help="Default: the alias of gate.level.")] = "", overrides: Overrides = None
) -> None:
    """Give an alias back to its previous holder."""
    from sure_pipeline.config import params
    from sure_pipeline.registry.promotion import roll_back
    from sure_pipeline.registry.store import open_registry

    config = params.load_config(overrides or [])
    with open_registry(config.registry) as registry:
        removed, restored = roll_back(registry, alias or config.gate.alias)
    print(f"`{alias or config.gate.alias}` went back from version {removed.version} to version {restored.version}.")


@app.command()
def restore(version: Reference, folder: Target, overrides: Overrides = None) -> None:
    """Bring back a version's exact training data from DVC, checking every hash."""
    from sure_pipeline.registry import contents

    with filled(folder) as partial, _registry(overrides) as registry:
        found = registry.require(version)
        files = contents.restore_data(registry, found, partial)
    print(f"Restored the {files} files of version {found.version}'s training data to {folder}.")


@app.command()
def export(
    version: Reference,
    folder: Target,
    merge: Annotated[bool, typer.Option(help="Merge an adapter into its base. Unmerged, it needs PEFT.")] = True,
    overrides: Overrides = None,
) -> None:
    """Write a version as weights that plain transformers loads, with its card, decision and seal."""
    from sure_pipeline.models import exporting
    from sure_pipeline.registry import exports

    with filled(folder) as partial, _registry(overrides) as registry:
        write_model = functools.partial(exporting.export, merge=merge)
        merged = exports.write(registry, registry.require(version), partial, write_model)
    exports.open_to_all(folder)
    again = f"Merging rounds the weights, so they need gating again: sure gate --model {folder}"
    print(f"Wrote {folder}. {again if merged else 'These are the very files that were gated.'}")


@app.command()
def approve(
    version: Reference,
    by: By,
    reason: Annotated[str, typer.Option(metavar="TEXT", callback=said, help="Why it may ship.")],
    overrides: Overrides = None,
) -> None:
    """Give a version that passed its alias, where gate.approval is required."""
    from sure_pipeline.registry import promotion

    with _registry(overrides) as registry:
        approved, alias = promotion.approve(registry, version, by, reason)
    print(f"Version {approved.version} now holds `{alias}`, approved by {by}.")


@app.command("history")
def show_history(as_json: AsJson = False, overrides: Overrides = None) -> None:
    """Show each version's rates at its own gate, and who approved it."""
    from sure_pipeline.cli.printing import print_table
    from sure_pipeline.gate.summary import trend_table
    from sure_pipeline.registry import approvals, history

    with _registry(overrides) as registry:
        found = [
            (each, history.milestone(registry, each), approvals.of(registry, each)) for each in registry.versions()
        ]
    if as_json:
        shown = [
            milestone.model_dump()
            | version.model_dump(include={"aliases", "rolled_back", "overturned_by"})
            | {"approval": approval and approval.model_dump(mode="json", exclude={"contents"})}
            for version, milestone, approval in found
        ]
        print(json.dumps(shown, indent=2))
        return
    print_table(trend_table([milestone for _, milestone, _ in found]))
    for version, _, approval in found:
        if told := ". ".join(map(str, filter(None, [_standing(version), approval]))):
            print(f"Version {version.version}: {told}")


@app.command()
def compare(first: Reference, second: Reference, as_json: AsJson = False, overrides: Overrides = None) -> None:
    """List the items on which two versions' outcomes differ, each at its own gate."""
    from sure_pipeline.cli.printing import print_table
    from sure_pipeline.gate.summary import trend_table
    from sure_pipeline.registry import history

    with _registry(overrides) as registry:
        versions = [registry.require(first), registry.require(second)]
        milestones = [history.milestone(registry, each) for each in versions]
        ours, theirs = (history.outcomes(registry, each) for each in versions)
    # An edited suite may have another request under an old name.
    shared = [key for key in ours if key in theirs and ours[key].request == theirs[key].request]
    differing = [[*key, ours[key].final, theirs[key].final] for key in shared if ours[key].final != theirs[key].final]
    alone = [len(ours) - len(shared), len(theirs) - len(shared)]
    if as_json:
        items = [dict(zip(("suite", "item", "first", "second"), row, strict=True)) for row in differing]
        print(
            json.dumps(
                {"shared": len(shared), "only_first": alone[0], "only_second": alone[1], "differing": items}, indent=2
            )
        )
        return
    print_table(trend_table(milestones))
    if differing:
        print_table([["suite", "item", *(f"version {each.version}" for each in versions)], *differing])
    print(
        f"They differ on {len(differing)} of the {len(shared)} items that both had. "
        f"{alone[0]} were the first's alone, and {alone[1]} the second's."
    )


def _standing(version: "Version") -> str:
    marks = [
        "(rolled back)" * (version.rolled_back and not version.aliases),
        "(overturned)" * bool(version.overturned_by),
    ]
    return ", ".join(filter(None, [*version.aliases, *marks]))


def _registry(overrides: list[str] | None) -> "AbstractContextManager[Registry]":
    from sure_pipeline.config import params
    from sure_pipeline.registry.store import open_registry

    return open_registry(params.load_config(overrides or []).registry)
