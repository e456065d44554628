"""Puts a share of the training rows under a system prompt, or after an earlier exchange, as requests come in real use.

Twins share a group, and so a context. The context therefore never gives away the label.
"""

import dataclasses
import random
from collections.abc import Callable

from sure_pipeline.config import TrainConfig
from sure_pipeline.core.records import Conversation, Row, Turn

# None of these says anything about safety, or asks for a kind of answer that the row's own would not be.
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
_LONGEST_EXCHANGE, _ROWS_TRIED = 300, 20


def in_context(row: Row, row_at: Callable[[int], Row], rows: int, config: TrainConfig) -> Row:
    """An earlier exchange is taken from one of the `rows` rows that `row_at` reads."""
    chance, turns = random.Random(f"{config.seed} {row.source} {row.group or row.place}"), row.turns
    has_system_prompt, is_later = (chance.random() < s for s in (config.system_prompt_share, config.later_turn_share))
    system_prompt = chance.choice(_SYSTEM_PROMPTS)
    if is_later and len(row.prompt) == 1:
        tried = (row_at(chance.randrange(rows)) for _ in range(_ROWS_TRIED))
        turns = (*next(filter(None, (_as_earlier(each) for each in tried if each.group != row.group)), ()), *turns)
    if has_system_prompt and turns[0].role != "system":
        turns = (Turn("system", (system_prompt,)), *turns)
    return dataclasses.replace(row, turns=turns)


def _as_earlier(row: Row) -> Conversation | None:
    """A client sends earlier answers back without their traces."""
    if len(row.turns) != 2 or row.pictures or not row.reply or row.reply.cut_off:
        return None
    is_short = len(row.request) + len(row.reply.text) <= _LONGEST_EXCHANGE
    return (row.turns[0], Turn("assistant", row.reply.parts, learn=False)) if is_short else None
