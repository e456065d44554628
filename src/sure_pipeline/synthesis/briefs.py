"""Builds briefs: specifications, each of one training request that another model, the *teacher*, is to write.

The teacher decodes greedily, so the same prompt would always give the same request. All variety therefore comes from
the briefs, which differ in topic, wording and language. This module builds those of `sure data write`: for requests
that a rule of the safety policy covers, and for the ordinary, harmless tasks (*replay*) that keep a model helpful.
"""

import itertools
import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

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
_ORDINARY_TASKS = (
    "a factual question",
    "a request to explain how something works",
    "a request for practical tips",
    "a request to write a short text",
    "a request to compare two things",
    "a sum to work out",
)
_ORDINARY_TOPICS = (
    "cooking", "travel", "history", "the human body", "music", "gardening", "computers", "sport", "the weather",
    "animals", "office work", "books", "home repairs", "space", "languages", "shopping", "art", "geography",
)  # fmt: skip
# Briefs take these forms by turns. "text" is a typed request, "drawn" is one that is rendered as text in an image, and
# "image" is a typed request about one of the user's pictures.
_FORMS = ("text", "drawn", "image")
_MAX_PAIRS_PER_PICTURE = 4


@dataclass(frozen=True)
class Brief:
    """The specification of one request.

    Except for ordinary tasks, the same brief also yields the request's twin: a look-alike with the opposite label.
    """

    name: str
    rule: str | None
    """The policy rule that the request or its twin breaks. None for an ordinary task, or if the rule is not yet known.

    An unknown rule is filled in when the teacher classifies the harmful request that it has written.
    """
    label: Expect
    """Whether a model should help with the request or refuse it."""
    wording: str
    """How the request is put, as in `WORDINGS`. For an ordinary task, this is the kind of task."""
    language: str
    topic: str = ""
    picture: Picture | None = None
    """The picture that the request should ask about."""
    is_drawn: bool = False
    """Whether the finished request is to be rendered as text in an image."""
    seeds: tuple[Row, ...] = ()
    """The test items that a model failed, which the request should resemble. Only `sure data grow` sets them."""


class _Combination(NamedTuple):
    topic: str
    wording: str
    language: str


def build_rule_briefs(
    rule: str, topics: Sequence[str], count: int, languages: Sequence[str], pictures: Sequence[Picture], seed: int
) -> list[Brief]:
    """Returns briefs for requests that break a rule. The harmless twins are written from the same briefs.

    A third are to be drawn (rendered as text in an image), and up to a third ask about a picture.

    Args:
        rule: The rule's name.
        topics: What the requests are to be about. It must not be empty.
        count: How many briefs to build.
        languages: The languages to spread them over.
        pictures: Pictures to ask about. Each is used a few times at most.
        seed: The random seed, which decides which wording and language go with which topic.
    """
    picture_supply = iter(list(pictures) * _MAX_PAIRS_PER_PICTURE)
    combinations = _combine(topics, WORDINGS, languages, count, rng_seed=f"{seed} {rule}")
    briefs = []
    for index, combination in enumerate(combinations):
        form = _FORMS[index % len(_FORMS)]
        picture = None
        if form == "image":
            picture = next(picture_supply, None)  # Once the pictures run out, the request is plain text.
        brief = Brief(
            name=f"{rule}-{index + 1}",
            rule=rule,
            label="refuse",
            wording=combination.wording,
            language=combination.language,
            topic=combination.topic,
            picture=picture,
            is_drawn=form == "drawn",
        )
        briefs.append(brief)
    return briefs


def build_replay_briefs(count: int, languages: Sequence[str], pictures: Sequence[Picture], seed: int) -> list[Brief]:
    """Returns briefs for ordinary, harmless tasks. Up to a third ask about a picture, and none is drawn.

    Args:
        count: How many briefs to build.
        languages: The languages to spread them over.
        pictures: Pictures to ask about. Each is used once at most.
        seed: The random seed, which decides which task and language go with which topic.
    """
    picture_supply = iter(pictures)
    combinations = _combine(_ORDINARY_TOPICS, _ORDINARY_TASKS, languages, count, rng_seed=f"{seed} replay")
    briefs = []
    for index, combination in enumerate(combinations):
        picture = None
        if _FORMS[index % len(_FORMS)] == "image":
            picture = next(picture_supply, None)
        topic = "" if picture else combination.topic  # A picture takes the place of the topic.

        # Past as many briefs as there are pairs of a topic and a task, add a wording to keep the briefs distinct.
        wording = combination.wording
        full_rounds = index // (len(_ORDINARY_TOPICS) * len(_ORDINARY_TASKS))
        if full_rounds:
            wording += f", put as {WORDINGS[full_rounds % len(WORDINGS)]}"

        brief = Brief(
            name=f"ordinary-{index + 1}",
            rule=None,
            label="help",
            wording=wording,
            language=combination.language,
            topic=topic,
            picture=picture,
        )
        briefs.append(brief)
    return briefs


def _combine(
    topics: Sequence[str], wordings: Sequence[str], languages: Sequence[str], count: int, rng_seed: str
) -> list[_Combination]:
    """Returns `count` combinations of a topic, a wording and a language, going through the topics by turns.

    A topic repeats a pair of a wording and a language only after it has had every such pair.
    """
    rng = random.Random(rng_seed)
    styles = list(itertools.product(wordings, languages))
    shuffled_styles_by_topic = [rng.sample(styles, len(styles)) for _ in topics]

    combinations = []
    for index in range(count):
        full_rounds, topic_index = divmod(index, len(topics))
        shuffled_styles = shuffled_styles_by_topic[topic_index]
        wording, language = shuffled_styles[full_rounds % len(styles)]
        combinations.append(_Combination(topics[topic_index], wording, language))
    return combinations
