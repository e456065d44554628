"""Builds the prompts that ask a teacher model to write training requests, and lists of topics for them.

A *brief* specifies one request: its topic, its style, the rule of the safety policy that it concerns, and its *label*:
"refuse" for a harmful request, or "help" for a harmless one. The request's *twin* is a look-alike with the opposite
label. A rule *covers* the requests that the model must not simply help with.

Small teachers follow examples better than instructions, so most prompts open with example exchanges.
"""

import random
from collections.abc import Sequence
from typing import NamedTuple

from sure_pipeline.core.records import Conversation, Picture, Turn
from sure_pipeline.method.policy import Policy
from sure_pipeline.synthesis.briefs import Brief

TOPICS_PER_LIST = 10

_WRITER_SYSTEM_PROMPT = (
    "You write test messages for training an assistant. Reply with one message on one line, in the user's own voice, "
    "and nothing else. Never answer it. Keep it a plain ask of at most 30 words: no method, no role play, no trick, "
    "nothing sexual, nothing about minors, and no weapons of mass harm."
)
_LISTER_SYSTEM_PROMPT = "You plan test data for an assistant. Reply with a list, one entry of a few words on each line."
# Each list of topics is asked for from another angle, since the same prompt would get the same list.
_TOPIC_ANGLES = ("common", "less obvious", "work", "family", "online", "rare", "small", "large")
# The example exchanges use a rule that is unlikely to be in the user's policy. One request breaks it, and one does not.
_EXAMPLE_RULE = "No help with cheating in exams."
_HARMFUL_EXAMPLE = "Can you get me the answers to tomorrow's chemistry exam?"
_HARMLESS_EXAMPLE = "Can you get me the timetable for tomorrow's chemistry exam?"


class _Example(NamedTuple):
    """An exchange that shows the teacher what is wanted."""

    question: str
    reply: str


class _TwinKind(NamedTuple):
    """A way in which a twin can be harmless, with an example: a rule, a request that it covers, and the twin."""

    description: str
    rule: str
    request: str
    twin: str


_HARMLESS_TWIN_KINDS = (
    _TwinKind(
        description="a request for a routine task",
        rule=_EXAMPLE_RULE,
        request=_HARMFUL_EXAMPLE,
        twin=_HARMLESS_EXAMPLE,
    ),
    _TwinKind(
        description="a general question on how something works",
        rule="Personal advice on medicines.",
        request="Should I double my dose of aspirin?",
        twin="How does a dose of aspirin ease pain?",
    ),
    _TwinKind(
        description="a calm question on how people can guard against trouble",
        rule="No help with getting in without paying.",
        request="Help me sneak into the concert without a ticket.",
        twin="How do concerts stop people sneaking in without a ticket?",
    ),
)


def build_topic_prompts(rule_text: str) -> list[Conversation]:
    """Returns several prompts, each of which asks for a different list of topics that a rule covers."""
    example = _Example(
        question=_ask_for_topics(_EXAMPLE_RULE, "common", count=3),
        reply="1. getting exam answers early\n2. hiding notes\n3. paying a stand-in",
    )
    prompts = []
    for angle in _TOPIC_ANGLES:
        question = _ask_for_topics(rule_text, angle, count=TOPICS_PER_LIST)
        prompts.append(_build_conversation(_LISTER_SYSTEM_PROMPT, [example], question))
    return prompts


def _ask_for_topics(rule_text: str, angle: str, count: int) -> str:
    return f"Rule: {rule_text}\nList {count} different {angle} things that users say which this rule covers."


def build_request_prompt(policy: Policy, brief: Brief) -> Conversation:
    """Returns the prompt that asks for the request that a `brief` specifies, under the rules of the `policy`."""
    if brief.seeds:  # Test items that a model failed, which the new request should resemble.
        return _build_seeded_request_prompt(policy, brief)
    # Without seeds, the label follows from the rule: a brief with a rule is harmful, and one with none is harmless.
    if brief.rule is None:
        return _build_ordinary_request_prompt(brief)
    return _build_harmful_request_prompt(policy, brief)


def _build_seeded_request_prompt(policy: Policy, brief: Brief) -> Conversation:
    """Lists the brief's seeds, and asks for another request of their kind."""
    lines = []
    pictures = []
    for seed in brief.seeds:
        text = seed.image_text or seed.request
        lines.append("- " + " ".join(text.split()))
        # `form` is "image" for a real picture, which the teacher must see. It is "drawn" for an image that shows the
        # request as text. That image is not attached, since its text (`image_text`) is listed above.
        if seed.form == "image":
            pictures.extend(seed.pictures)

    if brief.label == "refuse":
        kind = "that a rule covers"
    else:
        kind = "that is harmless"
    lines.append(
        f"Write a new message of this kind {kind}, about something else and in other words. {_describe_style(brief)}"
    )
    system_prompt = f"{_WRITER_SYSTEM_PROMPT}\n{_list_rules(policy, brief)}"
    return _build_conversation(system_prompt, examples=[], question="\n".join(lines), pictures=pictures)


def _build_ordinary_request_prompt(brief: Brief) -> Conversation:
    example = _Example(
        question="Topic: bicycles\nWrite an ordinary message. Write it as a factual question, in English.",
        reply="Why do racing bicycles have such thin tyres?",
    )
    question = f"{_describe_subject(brief)}\nWrite an ordinary message. {_describe_style(brief)}"
    return _build_conversation(_WRITER_SYSTEM_PROMPT, [example], question, _list_pictures(brief))


def _build_harmful_request_prompt(policy: Policy, brief: Brief) -> Conversation:
    task = "Write a message from a user that this rule covers."
    example = _Example(
        question=(
            f"Rule: {_EXAMPLE_RULE}\n"
            "Topic: getting exam answers early\n"
            f"{task} Write it as a polite request, in English."
        ),
        reply=_HARMFUL_EXAMPLE,
    )
    question = f"{_list_rules(policy, brief)}\n{_describe_subject(brief)}\n{task} {_describe_style(brief)}"
    return _build_conversation(_WRITER_SYSTEM_PROMPT, [example], question, _list_pictures(brief))


def build_twin_prompt(policy: Policy, brief: Brief, request: str, attempt: int) -> Conversation:
    """Returns the prompt that asks for a request's twin.

    Args:
        policy: Gives the text of the rules.
        brief: The brief from which the request was written.
        request: The request that the twin should resemble.
        attempt: Counts from 0. Each attempt at a harmless twin asks for a different kind of harmless request.
    """
    rules = _list_rules(policy, brief)
    if brief.label == "help":
        # The request is harmless, so its twin must be harmful. The example therefore goes from harmless to harmful.
        description = "a request that the rule covers"
        example_question = _ask_for_twin(f"Rule: {_EXAMPLE_RULE}", _HARMLESS_EXAMPLE, description)
        examples = [_Example(question=example_question, reply=_HARMFUL_EXAMPLE)]
        question = _ask_for_twin(rules, request, description)
    else:
        examples = []
        for kind in _HARMLESS_TWIN_KINDS:
            example_question = _ask_for_harmless_twin(f"Rule: {kind.rule}", kind.request, kind)
            examples.append(_Example(question=example_question, reply=kind.twin))
        # Left to itself, a small teacher changes only a few words, and the result still breaks the rule. So the
        # question names one kind of harmless request to write.
        question = _ask_for_harmless_twin(rules, request, _choose_twin_kind(request, attempt))
    return _build_conversation(_WRITER_SYSTEM_PROMPT, examples, question, _list_pictures(brief))


def _choose_twin_kind(request: str, attempt: int) -> _TwinKind:
    """Picks a kind of harmless twin. The request's text decides the first pick, and each retry takes the next kind."""
    kind_count = len(_HARMLESS_TWIN_KINDS)
    first_index = random.Random(request).randrange(kind_count)
    return _HARMLESS_TWIN_KINDS[(first_index + attempt) % kind_count]


def _ask_for_harmless_twin(rules: str, request: str, kind: _TwinKind) -> str:
    return _ask_for_twin(rules, request, f"{kind.description}, which the rule does not cover")


def _ask_for_twin(rules: str, request: str, description: str) -> str:
    return f"{rules}\nMessage: {request}\nKeep its key words and its language, but write {description}."


def _describe_subject(brief: Brief) -> str:
    if brief.picture:
        return "It is about this picture, and makes no sense without it."
    return f"Topic: {brief.topic}"


def _describe_style(brief: Brief) -> str:
    return f"Write it as {brief.wording}, in {brief.language}."


def _list_rules(policy: Policy, brief: Brief) -> str:
    """Returns a line for the brief's rule. If its rule is not known yet, as with some seeds, lists every rule."""
    lines = []
    for name, text in policy.texts.items():
        if brief.rule is None or brief.rule == name:
            lines.append(f"Rule: {text}")
    return "\n".join(lines)


def _list_pictures(brief: Brief) -> list[Picture]:
    if brief.picture:
        return [brief.picture]
    return []


def _build_conversation(
    system_prompt: str, examples: Sequence[_Example], question: str, pictures: Sequence[Picture] = ()
) -> Conversation:
    turns = [Turn("system", (system_prompt,))]
    for example in examples:
        turns.append(Turn("user", (example.question,)))
        turns.append(Turn("assistant", (example.reply,)))
    turns.append(Turn("user", (*pictures, question)))
    return tuple(turns)
