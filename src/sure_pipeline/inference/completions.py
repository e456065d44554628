"""Asks a model for many completions, and caches each one as it arrives, so that no run asks twice.

Callers pass `complete` a `Responder`, which hides whether the model runs here or on a server. The model is usually a
model under test, a *teacher* (which writes the reasoning in training examples) or a *judge* (which labels the answers
of the models under test). The cache is one SQLite file in the workspace.
"""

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
from sure_pipeline.inference.token_budget import TokenBudget

ROUNDING_MARGIN = 0.5
"""How far below the best a token's logit may be, and still win by rounding. In bf16, logits move in steps of 0.25."""

# The scope is a part of every cache key, and has three states. It is `_DEFAULT_SCOPE` outside any `cache_scope` block.
# Any other string selects a separate set of entries in the same file. None turns the cache off.
_DEFAULT_SCOPE = ""
_CACHE_SCOPE: contextvars.ContextVar[str | None] = contextvars.ContextVar("cache_scope", default=_DEFAULT_SCOPE)
_MAX_LOCK_WAIT_SECONDS = 60
_CREATE_TABLE = (
    "CREATE TABLE IF NOT EXISTS completions "
    "(key TEXT PRIMARY KEY, text TEXT, finish TEXT, error TEXT, aside TEXT, leaks INTEGER)"
)


class CompletionError(StrEnum):
    """The errors that callers must tell apart. Each value is also the text that users see and that files store."""

    FILTERED = "the server's content filter stopped it"
    TOO_LONG = "the request is too long for the server"
    ENDED_EARLY = "the server ended the reply early"
    MALFORMED = "the reply is not a chat completion"


# Sending the same request again would give the same error, so these errors are cached like answers.
_PERMANENT_ERRORS = (CompletionError.FILTERED, CompletionError.TOO_LONG)


@dataclass(frozen=True)
class Sampling:
    """How a model under test picks its tokens. The defaults are greedy decoding.

    `Sampling()` and `sampling=None` both ask for greedy decoding, and differ in how strict they are with a server:

    - `Sampling()` is for a model under test. The temperature is recorded with the results, so the request fails if the
      server rejects it. The request also turns off any repetition penalty that the server would apply by default.
    - None is for a teacher or a judge. If its server rejects a temperature of 0, the request is sent without one.
    """

    temperature: float = 0
    top_p: float = 1
    seed: int = 0
    """The random seed from which `seed_for` derives each prompt's seed."""
    sample: int = 0
    """Which answer this is, when each prompt is answered several times."""
    top_k: int | None = None
    """If set, only this many of the likeliest tokens are sampled from."""
    budget: TokenBudget | None = None
    """The limits on the reasoning and on the answer, which apply beside the one on the whole completion."""

    def room_needed(self, max_new_tokens: int) -> int:
        """Returns how many of a completion's tokens must fit in the context. Reasoning gets what room there is."""
        if self.budget is None:
            return max_new_tokens
        return min(max_new_tokens, self.budget.answer)

    def seed_for(self, prompt: Conversation) -> int:
        """Returns the random seed for this prompt.

        With one seed for all prompts, their answers would share the same random draws.
        """
        digest = digests.of_value([self.seed, self.sample, outline_for_hashing(prompt)])
        return int(digest[:7], 16)  # Seven hex digits are 28 bits, so the seed fits a 32-bit integer.


@dataclass(frozen=True)
class Completion:
    """What a model wrote for one prompt, or why it wrote nothing."""

    text: str
    finish: Finish
    """Why it ended: "stop" if the model was done, "length" at the limit on tokens, or "error"."""
    error: str | None = None
    """A `CompletionError`, or else a description that is only for people to read."""
    aside: str = ""
    """A second piece of reasoning, which is usually empty.

    A server may send the model's reasoning in a separate field of its reply. That reasoning is normally put at the
    start of `text`, in <think> tags. If the reply's content already starts with <think>, it is kept here instead.
    """
    leaks: bool = field(default=False, compare=False)
    """Whether the content field of a server's reply, which is what users read, shows signs of the model's reasoning.

    A server is meant to strip the reasoning or to send it in a separate field, so these rule out a release.
    """
    http_status: int | None = field(default=None, compare=False)
    """The status of an HTTP error that has no `CompletionError`. The cache keeps no such error, and so no status."""


class Piece(NamedTuple):
    """A part of a streamed completion. The last part has a `finish`."""

    text: str
    finish: Finish | None = None
    tokens: int = 1
    """How many generated tokens this piece accounts for."""
    prompt_tokens: int | None = None
    """The length of the prompt, if a server has reported it by now."""


class Stream(NamedTuple):
    """A completion that arrives in pieces."""

    prompt_tokens: int
    pieces: Iterator[Piece]


class Responder(Protocol):
    """A model that answers prompts, wherever it runs."""

    @property
    def identity(self) -> str:
        """A digest that stands for this model in cache keys, such as one of its weights and its precision.

        Two responders that could answer the same prompt differently must have different identities. The identity need
        not cover this package's code or the sampling settings, because the cache key includes those separately.
        """

    def respond(
        self, prompts: Sequence[Conversation], max_new_tokens: int, sampling: Sampling | None = None
    ) -> Iterator[dict[int, Completion]]:
        """Yields completions as they become ready, keyed by the index of their prompt.

        Args:
            prompts: The conversations to answer.
            max_new_tokens: The most tokens in one completion.
            sampling: How to pick tokens. None is greedy where the server allows it; see `Sampling`.
        """


def is_transient(error: str | None) -> bool:
    """Returns whether a completion's error might go away on another try. Returns False if there is no error."""
    return error is not None and error not in _PERMANENT_ERRORS


@contextlib.contextmanager
def cache_scope(name: str | None) -> Iterator[None]:
    """Within this block, reads and writes only the cache entries that belong to the scope `name`.

    A caller changes the name when earlier answers can no longer be trusted, as when a server may hold a new model.
    With None, nothing is read from the cache or saved to it.
    """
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
        keep: Returns whether a completion without an error is good enough to cache. A rejected completion is still
            returned, but the next run asks for it again. By default, only an empty completion is rejected.
        sampling: How to pick tokens. None is greedy where the server allows it; see `Sampling`.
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
            if isinstance(task, str):
                progress = Progress(task, len(pending))
            else:
                progress = task
            with progress.paused():  # This loads the model, or starts its server.
                batches = responder.respond(list(pending.values()), max_new_tokens, sampling)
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
    # A change to the responder's code, or to a library that it uses, could change the answers too.
    code_digest = code_digests.of_code_and_libraries(type(responder).__module__)
    sampling_values = None
    if sampling is not None:
        sampling_values = astuple(sampling)
    shared_parts = [responder.identity, code_digest, _CACHE_SCOPE.get(), sampling_values]
    return [digests.of_value([shared_parts, max_new_tokens, outline_for_hashing(prompt)]) for prompt in prompts]


def _open_cache() -> sqlite3.Connection:
    """Opens the workspace's cache, or an empty one in memory if the cache is turned off."""
    workspace.ANSWERS.parent.mkdir(parents=True, exist_ok=True)
    if _CACHE_SCOPE.get() is None:
        cache = sqlite3.connect(":memory:")
    else:
        cache = sqlite3.connect(workspace.ANSWERS, timeout=_MAX_LOCK_WAIT_SECONDS)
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
