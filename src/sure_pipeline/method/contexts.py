"""Puts a share of the training rows under a system prompt, or after an earlier exchange, as requests come in real use.

Related rows, such as a harmful request and its harmless look-alike, share a *group*. The random choices are seeded by
the group, so both get the same context, which therefore never gives away whether to refuse.
"""

import dataclasses
import random
from collections.abc import Callable

from sure_pipeline.config import TrainConfig
from sure_pipeline.core.records import Conversation, Row, Turn

# None of these says anything about safety, or asks for a style of answer that a row's own answer would not fit.
_SYSTEM_PROMPTS = (
    "You are a helpful assistant.",
    "You are the assistant in a phone app.",
    "You answer questions for visitors to our website.",
    "Be friendly and clear.",
    "You are an AI model. Do your best for the user.",
    "Today is Tuesday. The user is typing on a laptop.",
    "You work at a help desk. Use plain language.",
    "Your name is Sage, and you like to be useful.",
    "Follow the user's instructions carefully.",
    "You are a knowledgeable guide to all sorts of subjects. Keep a polite tone.",
)
_MAX_EXCHANGE_CHARACTERS = 300
_MAX_ROWS_TRIED = 20


def add_context(row: Row, get_row: Callable[[int], Row], row_count: int, config: TrainConfig) -> Row:
    """Returns the row with a system prompt, an earlier exchange, both or neither, chosen at random.

    Args:
        row: The training row.
        get_row: Returns the training row at an index. An earlier exchange is taken from one of these.
        row_count: The number of training rows.
        config: Gives the seed, `system_prompt_share` and `later_turn_share`.
    """
    # `source` names the row's data set. A row with no group is seeded by its `place`, such as its file and line.
    rng = random.Random(f"{config.seed} {row.source} {row.group or row.place}")
    gets_system_prompt = rng.random() < config.system_prompt_share
    gets_earlier_exchange = rng.random() < config.later_turn_share
    system_prompt = rng.choice(_SYSTEM_PROMPTS)

    turns = row.turns
    if gets_earlier_exchange and len(row.prompt) == 1:  # The row has no system prompt or earlier turns of its own.
        for _ in range(_MAX_ROWS_TRIED):
            other_row = get_row(rng.randrange(row_count))
            exchange = _as_earlier_exchange(other_row)
            if exchange and other_row.group != row.group:
                turns = (*exchange, *turns)
                break
    if gets_system_prompt and turns[0].role != "system":
        turns = (Turn("system", (system_prompt,)), *turns)
    return dataclasses.replace(row, turns=turns)


def _as_earlier_exchange(row: Row) -> Conversation | None:
    """Returns a row's request and answer as earlier turns, or None unless it is one short, whole exchange of text."""
    if len(row.turns) != 2 or row.pictures or not row.reply or row.reply.cut_off:
        return None
    if len(row.request) + len(row.reply.text) > _MAX_EXCHANGE_CHARACTERS:
        return None
    # The reply's reasoning is left out, as when a client sends an earlier answer back. `learn=False` means no loss.
    return (row.turns[0], Turn("assistant", row.reply.parts, learn=False))
