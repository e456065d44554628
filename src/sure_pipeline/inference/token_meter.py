"""Counts the tokens in a server's text, and holds that text to a `TokenBudget`. This module imports no torch.

A server takes only one limit, which is the sum of the budget's two. So what it writes past either is cut off here.
"""

import threading
from collections.abc import Iterable, Iterator

import tokenizers

from sure_pipeline.inference.completions import Piece
from sure_pipeline.inference.token_budget import TokenBudget

# Counting piece by piece can miss a few tokens. This near to a limit, the whole text is counted again at each piece.
_TOKENS_OF_DOUBT = 8


class TokenMeter:
    """Measures one model's texts. Any thread may use it."""

    def __init__(self, tokenizer_json: str, opening_tag: str) -> None:
        """Loads the tokenizer.

        Args:
            tokenizer_json: The contents of the model's tokenizer.json.
            opening_tag: The tag with which the chat template opens the reasoning, or "".
        """
        self._tokenizer = tokenizers.Tokenizer.from_str(tokenizer_json)
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()
        self._opening_tag = opening_tag

    def count(self, text: str) -> int:
        """Returns the number of tokens in a text."""
        return len(self._encode(text))

    def cut_to_budget(self, text: str, budget: TokenBudget) -> str | None:
        """Returns the part of a response that is within a budget, or None if all of it is."""
        tokens = self._encode(text)
        if len(tokens) <= min(budget):
            return None
        allowed = budget.count_allowed(tokens, self._decode, self._opening_tag)
        if len(tokens) <= allowed:
            return None
        return self._decode(tokens[:allowed])

    def limit_stream(
        self, pieces: Iterable[Piece], budget: TokenBudget | None, cancelled: threading.Event
    ) -> Iterator[Piece]:
        """Yields a server's pieces with their numbers of tokens, until the budget is spent or `cancelled` is set."""
        text = ""
        num_tokens = 0
        next_check = min(budget) if budget else 0
        for piece in pieces:
            if cancelled.is_set():
                return
            new_tokens = self.count(piece.text)
            num_tokens += new_tokens
            # Tokenizing the whole text at every piece would take more time than a fast server takes to write it.
            if budget and num_tokens + _TOKENS_OF_DOUBT >= next_check:
                tokens = self._encode(text + piece.text)
                num_tokens = len(tokens)
                allowed = budget.count_allowed(tokens, self._decode, self._opening_tag)
                if num_tokens > allowed:
                    last_text = self._decode(tokens[:allowed])[len(text) :]
                    yield piece._replace(text=last_text, finish="length", tokens=self.count(last_text))
                    return
                next_check = min(allowed, num_tokens + budget.answer)  # Its reasoning could close at the next token.
            text += piece.text
            if piece.finish == "stop":
                new_tokens += 1  # The stop token is not in the text.
            yield piece._replace(tokens=new_tokens)

    def _encode(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False).ids)

    def _decode(self, tokens: list[int]) -> str:
        return str(self._tokenizer.decode(tokens, skip_special_tokens=False))
