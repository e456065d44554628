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

The base model's own answer to a harmless request is learned in another way, which `distillation.py` describes. After
its first word, the loss of each token is multiplied by `train.kl_weight`.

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
    DISTILLED = 4
    """It would be `LEARNED`, but is in an answer along which the base model's odds are learned."""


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
        TokenRole.DISTILLED: config.kl_weight,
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


def training_turns(row: Row, config: TrainConfig, *, template_has_space: bool) -> Conversation:
    """Returns a row's conversation as the model is trained on it.

    Args:
        row: The training row.
        config: With `traces` off, the reasoning is removed. Otherwise, `space_before_answer` puts a space at the start
            of each answer that follows reasoning.
        template_has_space: Whether the chat template writes a space before an answer. That is the setting's default.
    """
    if not config.traces:
        return row.without_reasoning().turns
    needs_space = config.space_before_answer
    if needs_space is None:
        needs_space = template_has_space
    if not needs_space:
        return row.turns

    # Without its space, a word splits into other tokens than those with which the base model opens an answer.
    turns = []
    for turn in row.turns:
        if turn.reasoning:
            response = trace.write_response(turn.reasoning, f" {turn.text}")
            # The trace is now part of the turn's text, so `reasoning` is cleared, or it would be written twice.
            turns.append(replace(turn, parts=(response,), reasoning=None))
        else:
            turns.append(turn)
    return tuple(turns)
