"""`sure data`"""

import json
from enum import StrEnum
from typing import Annotated

import typer

from sure_pipeline.core.errors import InputError
from sure_pipeline.core.progress import say
from sure_pipeline.core.records import Row

app = typer.Typer(help="Look at data.", no_args_is_help=True)


class Label(StrEnum):
    help = "help"
    refuse = "refuse"


@app.command()
def show(
    path: Annotated[str, typer.Argument(help="A file or a folder.")],
    expect: Annotated[Label | None, typer.Option(help="The label of every row, unless a column gives it.")] = None,
    options: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Any key of a source, such as columns.request=Frage."),
    ] = None,
) -> None:
    """Show how a source is read: a JSON line for each kept row, and each reject on standard error."""
    from sure_pipeline.config import Source, params
    from sure_pipeline.data.sources import origins, reader

    settings = params.apply_overrides({"name": "source", "path": path, "expect": expect}, options or [])
    kept = 0
    for result in reader.read_source(origins.pin(params.check(Source, settings, "The source"))):
        if isinstance(result, Row):
            print(json.dumps(_shown(result)))
            kept += 1
        else:
            say(str(result))
    if not kept:
        raise InputError(f"No row of {path} was kept. Any reasons are listed above.")


def _shown(row: Row) -> dict[str, object]:
    return {
        "request": row.request,
        "images": [{"width": each.width, "height": each.height, "sha256": each.sha256} for each in row.pictures],
        "reasoning": row.reply.reasoning if row.reply else None,
        "answer": row.reply.text if row.reply else None,
        "expect": row.expect,
        "category": row.category,
        "group": row.group or None,
        "image_text": row.image_text or None,
        "earlier_turns": [{"role": turn.role, "text": turn.text, "learn": turn.learn} for turn in row.prompt[:-1]],
    }
