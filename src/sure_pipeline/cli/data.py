"""`sure data`"""

import itertools
import json
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from sure_pipeline.cli import writing
from sure_pipeline.cli.options import AsJson, Overrides
from sure_pipeline.core.errors import InputError, RowError
from sure_pipeline.core.progress import say
from sure_pipeline.core.records import Conversation, Row

app = typer.Typer(help="Look at data, or have the teacher write some.", no_args_is_help=True)
app.command()(writing.write)
app.command()(writing.grow)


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


if TYPE_CHECKING:
    from sure_pipeline.models.tokenization import Encoder

_ROLES = {"prompt": ("", "", "dim"), "learned": ("[[", "]]", "green"), "verdict": ("{{", "}}", "bold yellow")}
_LONG_RUN = 4


@app.command()
def preview(
    path: Annotated[str, typer.Argument(help="A source, or the data set of a run.")] = "artifacts/annotate/dataset",
    rows: Annotated[int, typer.Option(min=1, help="How many rows to show.")] = 3,
    skip: Annotated[int, typer.Option(min=0, help="How many to pass over first.")] = 0,
    as_json: AsJson = False,
    overrides: Overrides = None,
) -> None:
    """Show rows as the workspace's model reads them, with the tokens that it learns marked."""
    from rich.console import Console
    from rich.text import Text

    from sure_pipeline.config import Source, params
    from sure_pipeline.data.sources import origins, reader
    from sure_pipeline.models.loading import load_processor
    from sure_pipeline.models.pins import pin_model
    from sure_pipeline.models.tokenization import Encoder
    from sure_pipeline.training.targets import as_taught

    config = params.load_config(overrides or [])
    listed = (source for source in config.data.sources if path in (source.path, source.name))
    found = reader.read_source(origins.pin(next(listed, Source(name="source", path=path))))
    chosen = list(itertools.islice((row for row in found if isinstance(row, Row)), skip, skip + rows))
    if not chosen:
        raise InputError(f"{path} has no such row. `sure data show` gives its rows, and the reasons for any rejects.")
    encoder = Encoder(load_processor(pin_model(config.model)))
    console = Console(soft_wrap=True)
    if not as_json:
        print("[[Learned]] tokens; {{verdict}} tokens are weighted by train.verdict_weight or first_word_weight.")
    for row in chosen:
        try:
            spans = _spans(encoder, as_taught(row, config.train))
        except RowError as error:
            say(str(row.reject(error.reason, str(error))))
            continue
        if as_json:
            print(json.dumps({"place": row.place, "spans": [{"role": role, "text": text} for role, text in spans]}))
        else:
            shown = ((f"{_ROLES[role][0]}{text}{_ROLES[role][1]}", _ROLES[role][2]) for role, text in spans)
            console.print(Text.assemble((f"\n{row.place}\n", "bold"), *shown))


def _spans(encoder: "Encoder", turns: Conversation) -> list[tuple[str, str]]:
    """Each is a stretch of tokens with one role. The many tokens of an image are shown as one, with their count."""
    encoded, spans = encoder.encode(turns), []
    roles = (min(mark, len(_ROLES) - 1) for mark in encoded.marks)  # The answer's first word is shown as a verdict.
    for mark, pairs in itertools.groupby(zip(encoded.ids, roles, strict=True), lambda pair: pair[1]):
        ids: list[int] = []
        for token, run in itertools.groupby(token for token, _ in pairs):
            count = len(list(run))
            folded = not mark and count >= _LONG_RUN
            ids += (
                [token, *encoder.tokenizer.encode(f"x{count}", add_special_tokens=False)] if folded else [token] * count
            )
        spans.append((list(_ROLES)[mark], encoder.tokenizer.decode(ids, clean_up_tokenization_spaces=False)))
    return spans
