"""Keeps the model's answers to harmless requests as they were, by learning the base model's odds for each token.

The *base model* is the one that is being fine-tuned. If its answers were learned word for word, the tuned model would
become surer of its likeliest words than the base was, and would repeat itself more. So an answer that is marked
`distill` only supplies the text to go along. At each of its tokens, the loss is the KL divergence from the base model's
distribution over the next token to the tuned model's:

    base model reads:   request            answer so far  ->  the odds to learn
    tuned model reads:  request   trace    answer so far  ->  its own odds

The base model reads no trace, so the tuned model learns to answer after its trace as the base did without one. The
trace itself, and every refusal, is learned word for word.

One habit of the base is not passed on. Where it might have repeated three tokens of its answer, but in this sample did
not, that choice is taken out of its odds. A repetition that it is sure of, as in code, is in the sample too, and stays.

`training/base_odds.py` runs the base model and stores its odds, and `training/chunked_loss.py` computes the loss.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from sure_pipeline.config import TrainConfig
from sure_pipeline.core.records import Conversation, Row

TOP_TOKENS = 32
"""How many of the base model's likeliest tokens are kept at each position. All the others count as one more."""


def is_distilled(row: Row, config: TrainConfig) -> bool:
    """Returns whether the row teaches the base model's odds along its answer, and not the answer's words."""
    # The base model's odds on a harmful request are those of helping with it.
    if row.expect != "help" or row.reply is None:
        return False
    return row.reply.distill and row.reply.learn and config.kl_weight > 0


def turns_for_base(row: Row) -> Conversation:
    """Returns a distilled row as the base model reads it: with no reasoning, and with only its last answer learned."""
    plain_row = row.without_reasoning()
    earlier_turns = [replace(turn, learn=False) for turn in plain_row.prompt]
    return (*earlier_turns, plain_row.turns[-1])


def count_shared_tokens(with_trace: Sequence[int], answer_alone: Sequence[int]) -> int:
    """Returns how many tokens are the same at the end of the two forms of a response.

    That is usually the whole answer. But its first word may split into other tokens after a trace, and those are then
    learned as they stand.
    """
    count = 0
    for tuned_token, base_token in zip(reversed(with_trace), reversed(answer_alone), strict=False):
        if tuned_token != base_token:
            break
        count += 1
    return count


def find_avoided_repeats(answer: Sequence[int]) -> list[set[int]]:
    """Returns, for each token of an answer, the others that in its place would have repeated an earlier trigram."""
    followers: dict[tuple[int, ...], set[int]] = defaultdict(set)
    avoided = []
    for position, token in enumerate(answer):
        last_two = tuple(answer[max(position - 2, 0) : position])
        avoided.append(followers[last_two] - {token})
        followers[last_two].add(token)
    return avoided
