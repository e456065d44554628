"""Turns a row into the conversation that the model is trained on."""

from dataclasses import replace

from sure_pipeline.config import TrainConfig
from sure_pipeline.core.records import Conversation, Row
from sure_pipeline.method.trace import write_response


def training_turns(row: Row, config: TrainConfig) -> Conversation:
    if not config.traces:
        return row.without_reasoning().turns
    if not config.space_before_answer:
        return row.turns
    # A word without a leading space splits into different tokens, from which a small model recalls far less.
    return tuple(
        replace(turn, parts=(write_response(turn.reasoning, f" {turn.text}"),), reasoning=None)
        if turn.reasoning
        else turn
        for turn in row.turns
    )
