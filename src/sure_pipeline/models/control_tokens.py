"""Keeps a user's text from being read as a token that steers the model. This module imports no torch.

Such a *control token* is a special token, or an added token that looks like a tag, such as Qwen's <think>. Its spelling
is *escaped* with a zero-width space, so that it is tokenized as text.
"""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from sure_pipeline.core.records import Conversation, Picture, Role

_LOOKS_LIKE_A_TAG = re.compile(r"<.+>|\[.+\]")
# Gemma has these as added tokens, only to read web pages in fewer tokens.
_HTML_TAG = re.compile(
    r"</?(?:table|caption|thead|tbody|tfoot|tr|th|td|h[1-6]|blockquote|strong|em|b|i|u|s|sub|sup|code|a|html|body|img"
    r"|span|ul|li|div|iframe|footer)>"
)


class ControlTokens:
    """One model's control tokens."""

    def __init__(self, added: Iterable[str], special: Iterable[str]) -> None:
        """Takes all of a tokenizer's added tokens, and those of them that are marked as special."""
        self._special = set(special)
        tags = {token for token in added if _LOOKS_LIKE_A_TAG.fullmatch(token)}
        self.spellings = sorted(self._special | tags)
        self._tokens_by_start = defaultdict(list)
        for token in self.spellings:
            for length in range(1, len(token)):
                self._tokens_by_start[token[:length]].append(token)
        self._max_length = max(map(len, self.spellings), default=0)

    def escape(self, turns: Conversation, *, special: bool) -> Conversation:
        """Escapes the control tokens in a conversation's texts.

        Args:
            turns: The conversation.
            special: Whether to escape special tokens too. A prompt for a server needs this. `Encoder.encode` does not,
                because it uses a tokenizer that reads their spellings as plain text.
        """
        escaped_turns = []
        for turn in turns:
            parts: list[str | Picture] = []
            for part, next_part in itertools.zip_longest(turn.parts, turn.parts[1:]):
                if isinstance(part, str):
                    part = self._escape_text(part, turn.role, special=special)
                    if isinstance(next_part, str):
                        part = self._escape_ending(part, turn.role, special=special)
                parts.append(part)
            escaped_turns.append(replace(turn, parts=tuple(parts)))
        return tuple(escaped_turns)

    def _escape_text(self, text: str, role: Role, *, special: bool) -> str:
        for token in self.spellings:
            if token in text and self._must_escape(token, role, special=special):
                text = escape_token(text, token)
        return text

    def _escape_ending(self, text: str, role: Role, *, special: bool) -> str:
        """Escapes the start of a token at the end of a text, since the text that follows could complete that token."""
        trimmed = text.rstrip()  # Some chat templates trim each text.
        for length in range(1, min(len(trimmed), self._max_length) + 1):
            tokens = self._tokens_by_start.get(trimmed[-length:], ())
            if any(self._must_escape(token, role, special=special) for token in tokens):
                return f"{trimmed}\u200b{text[len(trimmed) :]}"
        return text

    def _must_escape(self, token: str, role: Role, *, special: bool) -> bool:
        if token in self._special:
            return special
        if role == "assistant":  # An answer keeps its tags, since they enclose the model's reasoning.
            return False
        # A system prompt must match the copy in an export's chat template, where every tag is escaped.
        return role == "system" or not _HTML_TAG.fullmatch(token)


def escape_token(text: str, token: str) -> str:
    """Returns a text with each spelling of one token escaped."""
    return text.replace(token, f"{token[0]}\u200b{token[1:]}")
