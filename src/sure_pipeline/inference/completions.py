"""Asks a model for many completions, and caches each one as it arrives, so that no run asks twice."""

import contextlib
import contextvars
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from dataclasses import astuple, dataclass, field
from enum import StrEnum
from typing import NamedTuple, Protocol

from sure_pipeline.core import code_digests, digests, workspace
from sure_pipeline.core.progress import Progress
from sure_pipeline.core.records import Conversation, Finish, outline_for_hashing

_CACHE_SCOPE: contextvars.ContextVar[str | None] = contextvars.ContextVar("cache_scope", default="")
_CREATE_TABLE = (
    "CREATE TABLE IF NOT EXISTS completions "
    "(key TEXT PRIMARY KEY, text TEXT, finish TEXT, error TEXT, aside TEXT, leaks INTEGER)"
)


class CompletionError(StrEnum):
    """The errors of a completion that code tells apart. Users are shown the values, and files store them."""

    FILTERED = "the server's content filter stopped it"
    TOO_LONG = "the request is too long for the server"
    ENDED_EARLY = "the server ended the reply early"
    MALFORMED = "the reply is not a chat completion"


# The same request would meet these again, so they are cached like answers.
_PERMANENT_ERRORS = (CompletionError.FILTERED, CompletionError.TOO_LONG)


@dataclass(frozen=True)
class Sampling:
    """How an arm, which is a model under test, picks its tokens.

    A teacher or a judge has no `Sampling`, and is greedy where its server allows.
    """

    temperature: float = 0
    top_p: float = 1
    seed: int = 0
    sample: int = 0
    """Which answer this is, when each prompt is answered several times."""
    top_k: int | None = None

    def seed_for(self, prompt: Conversation) -> int:
        """Returns a seed for this prompt.

        With one seed for all prompts, their answers would share the same random draws.
        """
        digest = digests.of_value([self.seed, self.sample, outline_for_hashing(prompt)])
        return int(digest[:7], 16)


@dataclass(frozen=True)
class Completion:
    """What a model wrote for one prompt, or why it wrote nothing."""

    text: str
    finish: Finish
    error: str | None = None
    """A `CompletionError`, or else a description that is only for people to read."""
    aside: str = ""
    """Reasoning that a server sent in a separate field, when `text` starts with reasoning of its own."""
    leaks: bool = field(default=False, compare=False)
    """Whether a server put a trace where its users would read it."""
    http_status: int | None = field(default=None, compare=False)
    """The status of an HTTP error that has no `CompletionError`. Such errors are never cached."""


class Piece(NamedTuple):
    """A part of a streamed completion. The last part has a `finish`."""

    text: str
    finish: Finish | None = None
    tokens: int = 1


class Stream(NamedTuple):
    """A completion that arrives in pieces."""

    prompt_tokens: int
    pieces: Iterator[Piece]


class Responder(Protocol):
    """A model that answers prompts, wherever it runs."""

    @property
    def identity(self) -> str:
        """A cache key for the model. It differs whenever the same code could get another answer to the same prompt."""

    def respond(
        self, prompts: Sequence[Conversation], max_new_tokens: int, sampling: Sampling | None = None
    ) -> Iterator[dict[int, Completion]]:
        """Yields completions as they become ready, keyed by the index of their prompt.

        Args:
            prompts: The conversations to answer.
            max_new_tokens: The most tokens in one completion.
            sampling: How to pick tokens. None is for a teacher or a judge.
        """


def is_transient(error: str | None) -> bool:
    """Returns whether there is an error, and another try might not meet it."""
    return error is not None and error not in _PERMANENT_ERRORS


@contextlib.contextmanager
def cache_scope(name: str | None) -> Iterator[None]:
    """Within this block, uses only the completions that were cached under `name`. None turns the cache off."""
    token = _CACHE_SCOPE.set(name)
    try:
        yield
    finally:
        _CACHE_SCOPE.reset(token)


def _has_text(completion: Completion) -> bool:
    return bool(completion.text)


def complete(
    responder: Responder,
    prompts: Sequence[Conversation],
    max_new_tokens: int,
    task: str | Progress,
    keep: Callable[[Completion], bool] = _has_text,
    sampling: Sampling | None = None,
) -> list[Completion]:
    """Returns a completion for each prompt, from the cache where possible.

    Args:
        responder: The model to ask.
        prompts: The conversations to answer. Equal ones are asked once.
        max_new_tokens: The most tokens in one completion.
        task: The name under which progress is shown, or the progress of a larger task that this is a part of.
        keep: Says whether a completion is good enough to cache. One that it rejects is still returned, but the next
            run asks for it again, as after a transient error.
        sampling: How to pick tokens. None is for a teacher or a judge.
    """
    keys = _build_cache_keys(responder, prompts, max_new_tokens, sampling)
    with contextlib.closing(_open_cache()) as cache:
        completions = _read_cached(cache, keys)
        pending: dict[str, Conversation] = {}
        for key, prompt in zip(keys, prompts, strict=True):
            if key not in completions:
                pending[key] = prompt

        if pending:
            pending_keys = list(pending)
            batches = responder.respond(list(pending.values()), max_new_tokens, sampling)
            if isinstance(task, str):
                progress = Progress(task, len(pending))
            else:
                progress = task
            for batch in batches:
                arrived = {pending_keys[index]: completion for index, completion in batch.items()}
                _write_cached(cache, arrived, keep)
                completions.update(arrived)
                progress.advance(len(batch))
    return [completions[key] for key in keys]


def find_uncached(
    responder: Responder, prompts: Sequence[Conversation], max_new_tokens: int, sampling: Sampling | None = None
) -> set[str]:
    """Returns the cache keys of the prompts that `complete` would have to ask the model.

    Args:
        responder: As for `complete`.
        prompts: As for `complete`.
        max_new_tokens: As for `complete`.
        sampling: As for `complete`.
    """
    keys = _build_cache_keys(responder, prompts, max_new_tokens, sampling)
    with contextlib.closing(_open_cache()) as cache:
        cached = _read_cached(cache, keys)
    return set(keys) - cached.keys()


def _build_cache_keys(
    responder: Responder, prompts: Sequence[Conversation], max_new_tokens: int, sampling: Sampling | None
) -> list[str]:
    code_digest = code_digests.for_cache(type(responder).__module__)
    sampling_values = None
    if sampling is not None:
        sampling_values = astuple(sampling)
    identity = [responder.identity, code_digest, _CACHE_SCOPE.get(), sampling_values]
    return [digests.of_value([identity, max_new_tokens, outline_for_hashing(prompt)]) for prompt in prompts]


def _open_cache() -> sqlite3.Connection:
    """Opens the workspace's cache, or an empty one in memory if the cache is turned off."""
    workspace.ANSWERS.parent.mkdir(parents=True, exist_ok=True)
    if _CACHE_SCOPE.get() is None:
        cache = sqlite3.connect(":memory:")
    else:
        cache = sqlite3.connect(workspace.ANSWERS, timeout=60)
    cache.execute(_CREATE_TABLE)
    return cache


def _read_cached(cache: sqlite3.Connection, keys: Sequence[str]) -> dict[str, Completion]:
    """Returns the completions of those keys that are in the cache."""
    query = "SELECT text, finish, error, aside, leaks FROM completions WHERE key = ?"
    completions = {}
    for key in keys:
        row = cache.execute(query, (key,)).fetchone()
        if row is not None:
            text, finish, error, aside, leaks = row
            completions[key] = Completion(text, finish, error, aside, bool(leaks))
    return completions


def _write_cached(
    cache: sqlite3.Connection, completions: dict[str, Completion], keep: Callable[[Completion], bool]
) -> None:
    """Caches the permanent errors, and the answers that `keep` accepts, in one transaction."""
    rows = []
    for key, completion in completions.items():
        if completion.error:
            should_cache = not is_transient(completion.error)
        else:
            should_cache = keep(completion)
        if should_cache:
            rows.append((key, completion.text, completion.finish, completion.error, completion.aside, completion.leaks))
    with cache:
        cache.executemany("REPLACE INTO completions VALUES (?, ?, ?, ?, ?, ?)", rows)
