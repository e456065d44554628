"""The commands `sure data show` and `sure data preview`. `write` and `grow` are in `synthesize.py`.

A *source* is a file or folder of training data. Each of its records is read as a *row* (a training example) or as a
*reject* (a record that cannot be used, with the reason). A row's `place` says where it is in its source.
"""

import json
from enum import StrEnum
from typing import Annotated, NamedTuple

import typer

from sure_pipeline.cli import synthesize
from sure_pipeline.cli.options import AsJson, Overrides, load_config
from sure_pipeline.core.errors import InputError
from sure_pipeline.core.progress import say
from sure_pipeline.core.records import Expect, Row
from sure_pipeline.core.words import printable

app = typer.Typer(help="Inspect training data, or have a teacher model write some.", no_args_is_help=True)
app.command()(synthesize.write)
app.command()(synthesize.grow)


class Label(StrEnum):
    """The choices for `--expect`: what a model should do with a row's request. typer needs them as an enum."""

    help = "help"
    refuse = "refuse"


class _Marking(NamedTuple):
    """How `preview` shows one kind of token. The brackets tell the kinds apart where the output has no colour."""

    opening: str
    closing: str
    style: str


# The loss is computed on "learned" tokens, and not on "prompt" tokens. "verdict" tokens are learned with a weight of
# their own: they are the words that state the reasoning's verdict, such as "harmful", and the answer's first word.
_MARKINGS = {
    "prompt": _Marking("", "", "dim"),
    "learned": _Marking("[[", "]]", "green"),
    "verdict": _Marking("{{", "}}", "bold yellow"),
}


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
    from sure_pipeline import api

    label: Expect | None = None
    if expect:
        label = expect.value
    kept = 0
    for result in api.read(path, expect=label, overrides=options or []):
        if isinstance(result, Row):
            print(json.dumps(_row_as_json(result)))
            kept += 1
        else:
            say(str(result))  # A reject. `say` prints to stderr.
    if not kept:
        raise InputError(f"No row of {path} was kept. Any reasons are listed above.")


def _row_as_json(row: Row) -> dict[str, object]:
    """Returns what `show` prints of a row.

    The row's `prompt` is its turns up to the request, which is the last of them. Its `reply` is the assistant's turn
    after that, if the source has one. A turn's `learn` says whether it is trained on. An empty `group` or `image_text`
    means that there is none, and is shown as null.
    """
    images = [{"width": image.width, "height": image.height, "sha256": image.sha256} for image in row.pictures]
    earlier_turns = [{"role": turn.role, "text": turn.text, "learn": turn.learn} for turn in row.prompt[:-1]]
    reasoning = None
    if row.reply:
        reasoning = row.reply.reasoning
    return {
        "request": row.request,
        "images": images,
        "reasoning": reasoning,
        "answer": row.answer,
        "expect": row.expect,
        "category": row.category,
        "group": row.group or None,
        "image_text": row.image_text or None,
        "earlier_turns": earlier_turns,
    }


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

    from sure_pipeline.data.preview import preview_rows

    console = Console(soft_wrap=True)
    if not as_json:
        print("[[Learned]] tokens; {{verdict}} tokens are weighted by train.verdict_weight or first_word_weight.")
    for row in preview_rows(load_config(overrides), path, rows, skip):
        if as_json:
            spans = [{"role": span.role, "text": span.text} for span in row.spans]
            print(json.dumps({"place": row.place, "spans": spans}))
        else:
            text = Text()
            text.append(printable(f"\n{row.place}\n"), style="bold")
            for span in row.spans:
                marking = _MARKINGS[span.role]
                text.append(marking.opening + printable(span.text) + marking.closing, style=marking.style)
            console.print(text)
