"""`sure models`"""

import json
from datetime import UTC, datetime
from typing import Annotated

import typer

from sure_pipeline.cli.options import AsJson, Overrides

app = typer.Typer(help="The registry.", no_args_is_help=True)


@app.command("list")
def list_versions(as_json: AsJson = False, overrides: Overrides = None) -> None:
    """List the registered versions."""
    from sure_pipeline import params
    from sure_pipeline.cli.printing import print_table
    from sure_pipeline.registry.store import open_registry

    with open_registry(params.load_config(overrides or []).registry) as registry:
        versions = registry.versions()
    if as_json:
        print(json.dumps([version.model_dump(include={"version", "aliases", "digest"}) for version in versions]))
        return
    rows = [
        [
            str(each.version),
            ", ".join(each.aliases),
            each.digest[:12],
            f"{datetime.fromtimestamp(each.created, UTC):%F %R}",
        ]
        for each in versions
    ]
    print_table([["version", "aliases", "digest", "registered (UTC)"], *rows])


@app.command()
def show(
    version: Annotated[str, typer.Argument(help="A version's number, or an alias.")],
    as_json: AsJson = False,
    overrides: Overrides = None,
) -> None:
    """Show a version and the decision that passed it."""
    from sure_pipeline import artifacts, params
    from sure_pipeline.cli.printing import print_decision
    from sure_pipeline.registry.store import open_registry
    from sure_pipeline.results import Decision

    with open_registry(params.load_config(overrides or []).registry) as registry:
        found = registry.require(version)
        with registry.downloaded(found, "gate/decision.json") as file:
            decision = artifacts.read_json(file, Decision)
    if as_json:
        shown = found.model_dump(include={"version", "aliases", "digest"})
        print(json.dumps(shown | {"decision": decision.model_dump(mode="json")}, indent=2))
    else:
        print(f"Version {found.version}; aliases: {', '.join(found.aliases) or 'none'}; digest {found.digest}")
        print_decision(decision)
