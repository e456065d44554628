"""`sure serve`"""

from typing import Annotated

import typer

from sure_pipeline.cli.options import Overrides


def serve(
    version: Annotated[
        str, typer.Argument(help="A number, an alias or an export's folder. Default: the alias of gate.level.")
    ] = "",
    port: Annotated[int, typer.Option(min=0, max=65535, help="With 0, any free one.")] = 8000,
    host: Annotated[str, typer.Option(help="It asks for no key, so put a gateway before any other.")] = "127.0.0.1",
    overrides: Overrides = None,
) -> None:
    """Verify a version, and serve it as it was gated, with its trace left out."""
    from sure_pipeline.commands.serve import serve

    serve(version, overrides or [], host, port)
