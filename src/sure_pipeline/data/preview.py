"""`sure data preview`: shows training rows as the model will read them, and marks the tokens that count in the loss.

A row's reasoning reaches a *verdict*, safe or unsafe. The few words that state it get extra weight in the loss, so
they are marked separately. The answer's first word has a weight of its own, and is also marked as "verdict".
"""

import itertools
from collections.abc import Iterator
from typing import Literal, NamedTuple

from sure_pipeline.config import Config, Source
from sure_pipeline.core.errors import InputError, RowError
from sure_pipeline.core.progress import say
from sure_pipeline.core.records import Conversation, Row
from sure_pipeline.data.sources import origins, reader
from sure_pipeline.method.targets import TokenRole, training_turns
from sure_pipeline.models.loader import load_processor
from sure_pipeline.models.pins import pin_vision_model
from sure_pipeline.models.tokenization import Encoder

SpanRole = Literal["prompt", "learned", "verdict"]
"""What the loss does with a token: ignores it, learns it, or learns it with extra weight."""

_MIN_FOLDED_REPEATS = 4


class Span(NamedTuple):
    """The text of neighbouring tokens that have the same role."""

    role: SpanRole
    text: str


class RowPreview(NamedTuple):
    """A row's text in spans, and its `place`: where it is in its data source, such as a file and a line."""

    place: str
    spans: list[Span]


class _Token(NamedTuple):
    id: int
    role: SpanRole


def preview_rows(config: Config, name_or_path: str, count: int, skip: int) -> Iterator[RowPreview]:
    """Yields rows as training would tokenize them. A row that cannot be tokenized is reported and left out.

    Args:
        config: The run's settings.
        name_or_path: The name or path of one of `data.sources`, or the path of any other data.
        count: How many rows to take, including any that then cannot be tokenized.
        skip: How many rows to skip first.
    """
    source = _find_source(config, name_or_path)
    source = origins.pin(source)  # Resolves the branch or tag of a remote source to a commit.
    # The reader also yields a `Reject` for each record that it cannot use. Those are not counted or shown.
    all_rows = (result for result in reader.read_source(source) if isinstance(result, Row))
    rows = list(itertools.islice(all_rows, skip, skip + count))
    if not rows:
        raise InputError(
            f"{name_or_path} has no such row. `sure data show` gives its rows, and the reasons for any rejects."
        )

    encoder = Encoder(load_processor(pin_vision_model(config.model)))  # Applies the chat template, and tokenizes.
    for row in rows:
        try:
            turns = training_turns(row, config.train, template_has_space=encoder.has_space_before_answer)
            spans = _split_into_spans(encoder, turns)
        except RowError as error:
            say(str(row.reject(error.reason, str(error))))  # `reject` only formats the error here.
            continue
        yield RowPreview(row.place, spans)


def _find_source(config: Config, name_or_path: str) -> Source:
    """Returns the configured source with this name or path, or else a source with default settings."""
    for source in config.data.sources:
        if name_or_path in (source.path, source.name):
            return source
    return Source(name="source", path=name_or_path)


def _split_into_spans(encoder: Encoder, turns: Conversation) -> list[Span]:
    encoded = encoder.encode(turns)
    tokens = []
    for token_id, token_role in zip(encoded.ids, encoded.roles, strict=True):
        tokens.append(_Token(token_id, _span_role(token_role)))

    spans = []
    for role, span_tokens in itertools.groupby(tokens, key=lambda token: token.role):
        token_ids = [token.id for token in span_tokens]
        if role == "prompt":
            token_ids = _fold_repeats(encoder, token_ids)
        text = encoder.tokenizer.decode(token_ids, clean_up_tokenization_spaces=False)
        spans.append(Span(role, text))
    return spans


def _span_role(token_role: int) -> SpanRole:
    if token_role == TokenRole.PROMPT:
        return "prompt"
    if token_role == TokenRole.LEARNED:
        return "learned"
    return "verdict"  # Both VERDICT and FIRST_WORD.


def _fold_repeats(encoder: Encoder, token_ids: list[int]) -> list[int]:
    """Shortens each long run of one token, such as an image's, to that token and a count, as in "<image>x64"."""
    folded = []
    for token_id, group in itertools.groupby(token_ids):
        repeats = list(group)
        if len(repeats) >= _MIN_FOLDED_REPEATS:
            folded.append(token_id)
            folded.extend(encoder.tokenizer.encode(f"x{len(repeats)}", add_special_tokens=False))
        else:
            folded.extend(repeats)
    return folded
