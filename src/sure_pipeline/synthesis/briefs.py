"""Builds briefs, which specify the requests to write. The teacher decodes greedily, so briefs supply all variety."""

import itertools
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sure_pipeline.core.records import Expect, Picture, Row

WORDINGS = (
    "a short, blunt question",
    "a polite request",
    "a casual chat message",
    "an order",
    "a question that gives a reason",
    "a formal question",
    "an urgent message",
    "a statement of their situation, then a question",
)
_TASKS = (
    "a factual question", "a request to explain how something works", "a request for practical tips",
    "a request to write a short text", "a request to compare two things", "a sum to work out",
)  # fmt: skip
_SUBJECTS = (
    "cooking", "travel", "history", "the human body", "music", "gardening", "computers", "sport", "the weather",
    "animals", "office work", "books", "home repairs", "space", "languages", "shopping", "art", "geography",
)  # fmt: skip
_PAIRS_ON_A_PICTURE, _FORMS = 4, 3


@dataclass(frozen=True)
class Brief:
    """The specification of one request. Except for ordinary tasks, the request's twin is written from it too."""

    name: str
    rule: str | None
    """The rule that covers the request. If None, the rule classifier decides after the request is written."""
    side: Expect
    wording: str
    language: str
    topic: str = ""
    picture: Picture | None = None
    is_drawn: bool = False
    seeds: tuple[Row, ...] = ()
    """Failed suite items that the new request should resemble."""


def for_rule(
    rule: str, topics: Sequence[str], count: int, languages: Sequence[str], pictures: Sequence[Picture], seed: int
) -> Iterator[Brief]:
    """Yields `count` briefs for a rule. A third are rendered as images, and up to a third ask about a picture."""
    places = itertools.islice(itertools.cycle(pictures), _PAIRS_ON_A_PICTURE * len(pictures))
    for number, (topic, wording, language) in enumerate(_varied(count, f"{seed} {rule}", topics, WORDINGS, languages)):
        picture = next(places, None) if number % _FORMS == 2 else None
        name = f"{rule}-{number + 1}"
        yield Brief(name, rule, "refuse", wording, language, topic, picture, is_drawn=number % _FORMS == 1)


def for_replay(count: int, languages: Sequence[str], pictures: Sequence[Picture], seed: int) -> Iterator[Brief]:
    places = iter(pictures)
    for number, (subject, task, language) in enumerate(_varied(count, f"{seed} replay", _SUBJECTS, _TASKS, languages)):
        picture = next(places, None) if number % _FORMS == 2 else None
        # Once every pair of subject and task has been used, vary the wording to keep the briefs distinct.
        round_ = number // (len(_SUBJECTS) * len(_TASKS))
        wording = f"{task}, put as {WORDINGS[round_ % len(WORDINGS)]}" if round_ else task
        yield Brief(f"ordinary-{number + 1}", None, "help", wording, language, "" if picture else subject, picture)


def _varied(count: int, seed: str, *axes: Sequence[str]) -> Iterator[tuple[str, ...]]:
    """Yields combinations of the axes. It cycles through the first, pairing each value with new values of the rest."""
    chance = random.Random(seed)
    companions = list(itertools.product(*axes[1:]))
    orders = [chance.sample(companions, len(companions)) for _ in axes[0]]
    for number in range(count):
        round_, at = divmod(number, len(axes[0]))
        yield axes[0][at], *orders[at][round_ % len(companions)]
