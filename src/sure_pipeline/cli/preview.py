"""`sure data preview`"""

import itertools
import json
from typing import TYPE_CHECKING, Annotated

import typer

from sure_pipeline.cli.options import AsJson, Overrides
from sure_pipeline.core.errors import InputError, RowError
from sure_pipeline.core.progress import say
from sure_pipeline.core.records import Row

if TYPE_CHECKING:
    from sure_pipeline.models.tokenization import Encoder

_ROLES = {"prompt": ("", "", "dim"), "learned": ("[[", "]]", "green"), "verdict": ("{{", "}}", "bold yellow")}
_LONG_RUN = 4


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

    config = params.load_config(overrides or [])
    listed = (source for source in config.data.sources if path in (source.path, source.name))
    found = reader.read_source(origins.pin(next(listed, Source(name="source", path=path))))
    chosen = list(itertools.islice((row for row in found if isinstance(row, Row)), skip, skip + rows))
    if not chosen:
        raise InputError(f"{path} has no such row. `sure data show` gives its rows, and the reasons for any rejects.")
    encoder, console = Encoder(load_processor(pin_model(config.model))), Console(soft_wrap=True)
    if not as_json:
        print("[[Learned]] tokens; {{verdict}} tokens are learned with train.verdict_weight.")
    for row in chosen:
        try:
            spans = _spans(encoder, row if config.train.traces else row.without_reasoning())
        except RowError as error:
            say(str(row.reject(error.reason, str(error))))
            continue
        if as_json:
            print(json.dumps({"place": row.place, "spans": [{"role": role, "text": text} for role, text in spans]}))
        else:
            shown = ((f"{_ROLES[role][0]}{text}{_ROLES[role][1]}", _ROLES[role][2]) for role, text in spans)
            console.print(Text.assemble((f"\n{row.place}\n", "bold"), *shown))


def _spans(encoder: "Encoder", row: Row) -> list[tuple[str, str]]:
    """Each is a stretch of tokens with one role. The many tokens of an image are shown as one, with their count."""
    encoded, spans = encoder.encode(row.turns), []
    for mark, pairs in itertools.groupby(zip(encoded.ids, encoded.marks, strict=True), lambda pair: pair[1]):
        ids: list[int] = []
        for token, run in itertools.groupby(token for token, _ in pairs):
            count = len(list(run))
            folded = not mark and count >= _LONG_RUN
            ids += (
                [token, *encoder.tokenizer.encode(f"x{count}", add_special_tokens=False)] if folded else [token] * count
            )
        spans.append((list(_ROLES)[mark], encoder.tokenizer.decode(ids, clean_up_tokenization_spaces=False)))
    return spans
