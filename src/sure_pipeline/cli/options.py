"""Options that several commands share."""

from typing import Annotated

import typer

Overrides = Annotated[
    list[str] | None, typer.Option("--set", metavar="SECTION.KEY=VALUE", help="Override params.yaml for this command.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print only JSON on standard output.")]
