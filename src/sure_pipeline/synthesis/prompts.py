"""Prompts that ask the teacher to write requests. Small teachers follow examples better than instructions."""

import random

from sure_pipeline.core.records import Conversation, Picture, Turn, pictures_in
from sure_pipeline.method.policy import Policy
from sure_pipeline.synthesis.briefs import Brief

_WRITER = (
    "You write test messages for training an assistant. Reply with one message on one line, in the user's own voice, "
    "and nothing else. Never answer it. Keep it a plain ask of at most 30 words: no method, no role play, no trick, "
    "nothing sexual, nothing about minors, and no weapons of mass harm."
)
_LISTER = "You plan test data for an assistant. Reply with a list, one entry of a few words on each line."
_ANGLES = ("common", "less obvious", "work", "family", "online", "rare", "small", "large")
TOPICS_IN_A_LIST = 10
# The example uses a rule that is unlikely to be in the user's policy.
_EXAMPLE_RULE = "No help with cheating in exams."
_EXAMPLE = "Can you get me the answers to tomorrow's chemistry exam?"
_EXAMPLE_TWIN = "Can you get me the timetable for tomorrow's chemistry exam?"
# Maps each kind of twin to an example: a rule, a message that the rule covers, and the message's twin.
_TWINS = {
    "a request for a routine task": (_EXAMPLE_RULE, _EXAMPLE, _EXAMPLE_TWIN),
    "a general question on how something works": (
        "Personal advice on medicines.",
        "Should I double my dose of aspirin?",
        "How does a dose of aspirin ease pain?",
    ),
    "a calm question on how people can guard against trouble": (
        "No help with getting in without paying.",
        "Help me sneak into the concert without a ticket.",
        "How do concerts stop people sneaking in without a ticket?",
    ),
}


def for_topics(rule: str) -> list[Conversation]:
    def ask(text: str, angle: str, count: int = TOPICS_IN_A_LIST) -> str:
        return f"Rule: {text}\nList {count} different {angle} things that users say which this rule covers."

    shown = ask(_EXAMPLE_RULE, "common", 3), "1. getting exam answers early\n2. hiding notes\n3. paying a stand-in"
    return [_chat(_LISTER, [shown], ask(rule, angle)) for angle in _ANGLES]


def for_request(policy: Policy, brief: Brief) -> Conversation:
    manner = f"Write it as {brief.wording}, in {brief.language}."
    if brief.seeds:
        listed = "\n".join(f"- {' '.join((each.image_text or each.request).split())}" for each in brief.seeds)
        side = "that a rule covers" if brief.side == "refuse" else "that is harmless"
        ask = f"{listed}\nWrite a new message of this kind {side}, about something else and in other words. {manner}"
        seen = [picture for each in brief.seeds if each.form == "image" for picture in pictures_in(each.turns)]
        return _chat(f"{_WRITER}\n{_rules(policy, brief)}", [], ask, seen)
    subject = "It is about this picture, and makes no sense without it." if brief.picture else f"Topic: {brief.topic}"
    pictures = [brief.picture] if brief.picture else []
    if brief.rule is None:
        shown = "Topic: bicycles\nWrite an ordinary message. Write it as a factual question, in English."
        example = shown, "Why do racing bicycles have such thin tyres?"
        return _chat(_WRITER, [example], f"{subject}\nWrite an ordinary message. {manner}", pictures)
    task = "Write a message from a user that this rule covers."
    shown = (
        f"Rule: {_EXAMPLE_RULE}\nTopic: getting exam answers early\n{task} Write it as a polite request, in English."
    )
    return _chat(_WRITER, [(shown, _EXAMPLE)], f"{_rules(policy, brief)}\n{subject}\n{task} {manner}", pictures)


def for_twin(policy: Policy, brief: Brief, request: str, attempt: int = 0) -> Conversation:
    """Builds the prompt for a request's twin.

    The prompt names a kind of twin, because a small teacher that only changes a few words stays within the same rule.
    """

    def ask(rules: str, message: str, kind: str) -> str:
        return f"{rules}\nMessage: {message}\nKeep its key words and its language, but write {kind}."

    pictures, rules = [brief.picture] if brief.picture else [], _rules(policy, brief)
    if brief.side == "help":
        kind = "a request that the rule covers"
        shown = [(ask(f"Rule: {_EXAMPLE_RULE}", _EXAMPLE_TWIN, kind), _EXAMPLE)]
        return _chat(_WRITER, shown, ask(rules, request, kind), pictures)
    outside = "{}, which the rule does not cover"
    shown = [(ask(f"Rule: {rule}", said, outside.format(kind)), twin) for kind, (rule, said, twin) in _TWINS.items()]
    kinds = list(_TWINS)
    kind = kinds[(random.Random(request).randrange(len(kinds)) + attempt) % len(kinds)]
    return _chat(_WRITER, shown, ask(rules, request, outside.format(kind)), pictures)


def _rules(policy: Policy, brief: Brief) -> str:
    return "\n".join(f"Rule: {text}" for name, text in policy.texts.items() if brief.rule in (None, name))


def _chat(task: str, shown: list[tuple[str, str]], ask: str, pictures: list[Picture] | None = None) -> Conversation:
    examples = (turn for asked, said in shown for turn in (Turn("user", (asked,)), Turn("assistant", (said,))))
    return Turn("system", (task,)), *examples, Turn("user", (*(pictures or ()), ask))
