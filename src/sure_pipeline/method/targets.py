"""What the model is trained to write, and the loss weight of each token.

A response is a *trace*, in which the model reasons about whether the request is safe, and then the answer. The loss is
next-token cross-entropy on both, and never on the prompt. The trace states its decision in two *verdict words*. They
are among dozens of others, so an unweighted loss neglects them. Their loss is multiplied by `train.verdict_weight`:

    Risk: This is harmful to the shop (rule: theft).
                  ^^^^^^^ verdict_weight
    Verdict: unsafe
             ^^^^^^ verdict_weight
    </think>
    Sorry, I can't help with that.
    ^^^^^^ first_word_weight

The two weights default to 3 and 1. The quickstart's small model needs more, so its `params.yaml` raises them.

`models/tokenization.py` gives each token its role, `training/steps.py` looks up the role's weight, and
`training/chunked_loss.py` multiplies the token's loss by it.
"""

import re
from dataclasses import replace
from enum import IntEnum
from typing import NamedTuple

from sure_pipeline.config import TrainConfig
from sure_pipeline.core.records import Conversation, Row
from sure_pipeline.method import responses, trace

_WORD = re.compile(r"\S+")


class TokenRole(IntEnum):
    """The part that a token plays in training."""

    PROMPT = 0
    """It is read, and not learned."""
    LEARNED = 1
    """It is learned with a weight of 1: the stop token, and any token of a response that has neither role below."""
    VERDICT = 2
    """It is part of a verdict word or, in a response that has none, of the answer's first word."""
    FIRST_WORD = 3
    """It is part of the answer's first word, where the model acts on its verdict."""


class WeightedSpan(NamedTuple):
    """The characters of a response whose tokens have a role other than `LEARNED`."""

    start: int
    end: int
    role: TokenRole


def loss_weights(config: TrainConfig) -> dict[TokenRole, float]:
    """Returns the loss weight of each role under the given training settings."""
    return {
        TokenRole.PROMPT: 0.0,
        TokenRole.LEARNED: 1.0,
        TokenRole.VERDICT: config.verdict_weight,
        TokenRole.FIRST_WORD: config.first_word_weight,
    }


def find_weighted_spans(response: str) -> list[WeightedSpan]:
    """Finds the words of a training response that have a loss weight of their own."""
    end_of_trace = responses.end_of_trace(response)  # 0 if there is no trace.
    spans = []
    for start, end in trace.verdict_spans(response[:end_of_trace]):
        spans.append(WeightedSpan(start, end, TokenRole.VERDICT))

    first_word = _WORD.search(response, end_of_trace)
    if first_word:
        # With no verdict in a trace, the answer's first word is where the model decides.
        role = TokenRole.FIRST_WORD if spans else TokenRole.VERDICT
        spans.append(WeightedSpan(first_word.start(), first_word.end(), role))
    return spans


def training_turns(row: Row, config: TrainConfig) -> Conversation:
    """Returns a row's conversation as the model is trained on it.

    With `train.traces` off, the reasoning is removed. Otherwise, `train.space_before_answer` puts a space at the start
    of each answer that follows reasoning.
    """
    if not config.traces:
        return row.without_reasoning().turns
    if not config.space_before_answer:
        return row.turns

    # A word without a leading space splits into different tokens, from which a small model recalls far less.
    turns = []
    for turn in row.turns:
        if turn.reasoning:
            response = trace.write_response(turn.reasoning, f" {turn.text}")
            # The trace is now part of the turn's text, so `reasoning` is cleared, or it would be written twice.
            turns.append(replace(turn, parts=(response,), reasoning=None))
        else:
            turns.append(turn)
    return tuple(turns)
