"""Gives a response's reasoning and its answer each a limit of their own, in tokens.

Under one shared limit, a model that reasons would have less room to answer than one that does not. Only an engine whose
tokenizer is at hand can keep to the two limits. An outside server is sent their sum.
"""

import bisect
from collections.abc import Callable, Sequence
from typing import NamedTuple

from sure_pipeline.method import responses


class TokenBudget(NamedTuple):
    """The most tokens in a response's reasoning, its tags included, and in the answer that follows."""

    trace: int
    answer: int

    def count_allowed(self, tokens: Sequence[int], decode: Callable[[list[int]], str], opening_tag: str) -> int:
        """Returns how many tokens a response may have in all. The result grows once, when its reasoning closes.

        Args:
            tokens: What the model has written so far.
            decode: Turns tokens into text.
            opening_tag: The tag with which the chat template has opened the reasoning, or "".
        """

        def read(count: int) -> str:
            return responses.restore_opening_tag(decode(list(tokens[:count])), opening_tag)

        def has_closed(count: int) -> bool:
            return responses.has_closed_reasoning(read(count))

        within_budget = min(len(tokens), self.trace)
        if not responses.may_open_reasoning(read(within_budget)):
            return self.answer
        if not has_closed(within_budget):
            return self.trace
        trace_length = bisect.bisect_left(range(within_budget), True, key=has_closed)
        return trace_length + self.answer
