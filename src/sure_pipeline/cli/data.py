"""`sure data`"""

import json
from enum import StrEnum
from typing import Annotated

import typer

from sure_pipeline.cli import synthesize
from sure_pipeline.cli.options import AsJson, Overrides, load_config
from sure_pipeline.core.errors import InputError
from sure_pipeline.core.progress import say
from sure_pipeline.core.records import Row
from sure_pipeline.core.words import printable

app = typer.Typer(help="Inspect training data, or have a teacher model write some.", no_args_is_help=True)
app.command()(synthesize.write)
app.command()(synthesize.grow)


class Expectation(StrEnum):
    help = "help"
    refuse = "refuse"


@app.command()
def show(
    path: Annotated[str, typer.Argument(help="A file or a folder.")],
    expect: Annotated[
        Expectation | None, typer.Option(help="The label of every row, unless a column gives it.")
    ] = None,
    options: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Any key of a source, such as columns.request=Frage."),
    ] = None,
) -> None:
    """Show how a source is read: a JSON line for each kept row, and each reject on standard error."""

    from sure_pipeline import api

    kept = 0
    for result in api.read(path, expect=expect.value if expect else None, overrides=options or []):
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
        "answer": row.answer,
        "expect": row.expect,
        "category": row.category,
        "group": row.group or None,
        "image_text": row.image_text or None,
        "earlier_turns": [{"role": turn.role, "text": turn.text, "learn": turn.learn} for turn in row.prompt[:-1]],
    }


_ROLES = {"prompt": ("", "", "dim"), "learned": ("[[", "]]", "green"), "verdict": ("{{", "}}", "bold yellow")}


@app.command()
def preview(
    path: Annotated[str, typer.Argument(help="A source, or the data set of a run.")] = "artifacts/annotate/dataset",
    rows: Annotated[int, typer.Option(min=1, help="How many rows to show.")] = 3,
    skip: Annotated[int, typer.Option(min=0, help="How many rows to skip first.")] = 0,
    as_json: AsJson = False,
    overrides: Overrides = None,
) -> None:
    """Show tokenized training rows, and mark the tokens that the loss is computed on."""
    from rich.console import Console
    from rich.text import Text

    from sure_pipeline.data.preview import preview

    console = Console(soft_wrap=True)
    if not as_json:
        print("[[Learned]] tokens; {{verdict}} tokens are weighted by train.verdict_weight or first_word_weight.")
    for place, spans in preview(load_config(overrides), path, rows, skip):
        if as_json:
            print(json.dumps({"place": place, "spans": [{"role": role, "text": text} for role, text in spans]}))
        else:
            shown = ((f"{_ROLES[role][0]}{printable(text)}{_ROLES[role][1]}", _ROLES[role][2]) for role, text in spans)
            console.print(Text.assemble((printable(f"\n{place}\n"), "bold"), *shown))
