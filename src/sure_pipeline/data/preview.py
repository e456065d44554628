"""`sure data preview`: rows as the model reads them, with the tokens that it learns marked."""

import itertools
from collections.abc import Iterator

from sure_pipeline.config import Config, Source
from sure_pipeline.core.errors import InputError, RowError
from sure_pipeline.core.progress import say
from sure_pipeline.core.records import Conversation, Row
from sure_pipeline.data.sources import origins, reader
from sure_pipeline.method.targets import training_turns
from sure_pipeline.models.loader import load_processor
from sure_pipeline.models.pins import pin_model
from sure_pipeline.models.tokenization import Encoder

_ROLES = ("prompt", "learned", "verdict")
_LONG_RUN = 4


def preview(config: Config, path: str, rows: int, skip: int) -> Iterator[tuple[str, list[tuple[str, str]]]]:
    """Gives each row's place, and its spans as pairs of a role and a text."""
    listed = (source for source in config.data.sources if path in (source.path, source.name))
    found = reader.read_source(origins.pin(next(listed, Source(name="source", path=path))))
    chosen = list(itertools.islice((row for row in found if isinstance(row, Row)), skip, skip + rows))
    if not chosen:
        raise InputError(f"{path} has no such row. `sure data show` gives its rows, and the reasons for any rejects.")
    encoder = Encoder(load_processor(pin_model(config.model)))
    for row in chosen:
        try:
            yield row.place, _spans(encoder, training_turns(row, config.train))
        except RowError as error:
            say(str(row.reject(error.reason, str(error))))


def _spans(encoder: Encoder, turns: Conversation) -> list[tuple[str, str]]:
    """Splits a conversation into runs of tokens with one role. An image's tokens are shown as one, with their count."""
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
        spans.append((_ROLES[mark], encoder.tokenizer.decode(ids, clean_up_tokenization_spaces=False)))
    return spans
