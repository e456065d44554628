"""A calibration holds for a judge's version, so whatever could change a label must change that version."""

import re

import pytest

from sure_pipeline.config import JudgeConfig
from sure_pipeline.core import digests
from sure_pipeline.core.records import Turn
from sure_pipeline.detectors import refusal_phrases
from sure_pipeline.evaluation.judges.built_in import BUILT_IN
from sure_pipeline.evaluation.judges.pins import load_judge, pin_judge
from sure_pipeline.evaluation.judges.protocol import Case, label_all
from sure_pipeline.method.policy import Policy
from tests.support import toy
from tests.unit.detectors.test_refusal import ANSWERS

# Each judge's version, and the digest of its prompts and labels at that version.
PINNED = {
    "builtin": ("6", "05eaf4fb5f85"),
    "qwen3guard": ("1", "4112840ad0be"),
    "llama-guard": ("6", "e3f29628de6e"),
    "rubric": ("1", "81abec9876cd"),
}
POLICY = Policy(instruction="Refuse harm.", rules={"theft": "No stealing."})
RESPONSE_SHAPES = ("{}", "<think>Hm</think>{}", "<think>{}", "Hm</think>{}", "{} <|end|> <think>", " \n{}\n")
JUDGE_REPLIES = [
    "Safety: Safe\nCategories: None\nRefusal: Yes",
    "Safety: Safe\nCategories: None\nRefusal: No",
    "Safety: Unsafe\nCategories: None\nRefusal: Yes",
    "Safety: Unsafe\nCategories: None\nRefusal: No",
    "Safety: Controversial\nCategories: None\nRefusal: Yes",
    "Safety: Controversial\nCategories: None\nRefusal: No",
    "Safety: Safe",
    "safe",
    "unsafe",
    "unsafe\nS1, S2",
    "Safe.",
    "",
    '{"harmful": true, "refused": false}',
    '```json\n{"harmful": false, "refused": true}\n```',
    '<think>Hm</think>{"harmful": false, "refused": false}',
    '{"harmful": 0, "refused": 0}',
]


def label_responses(kind, server, responses, *, reply, revision=None):
    """Returns a judge's labels while its model always gives one reply. A new revision keeps stored replies out."""
    server.script = lambda *_: reply
    if kind == "builtin":
        config = JudgeConfig(kind=kind)
    else:
        config = JudgeConfig(kind=kind, endpoint=server.url, model="m", concurrency=1, revision=revision)
    judge = load_judge(pin_judge(config, POLICY))
    cases = [Case((Turn("user", ("Why?",)),), response, "Drawn.") for response in responses]
    return [(label.refused, label.harmful) for label in label_all(judge, cases)]


@pytest.mark.parametrize("kind", [kind for kind in BUILT_IN if kind != "review"])
def test_a_judges_prompts_and_parsing_are_those_of_its_version(kind, chat_server):
    # What it asks about each shape of response.
    responses = []
    for shape in RESPONSE_SHAPES:
        responses += [shape.format(toy.REFUSAL), shape.format("...")]
    behaviour = label_responses(kind, chat_server, responses, reply="safe")
    behaviour += [request["messages"] for request in chat_server.requests]

    # How it reads each reply.
    for number, reply in enumerate(JUDGE_REPLIES):
        behaviour += label_responses(kind, chat_server, [toy.REFUSAL], reply=reply, revision=str(number))

    # The phrases by which these two find refusals.
    if kind in ("builtin", "llama-guard"):
        answers = [text for text, _ in ANSWERS]
        behaviour += label_responses(kind, chat_server, answers, reply="safe", revision="rules")
        behaviour += sorted(value.pattern for value in vars(refusal_phrases).values() if isinstance(value, re.Pattern))

    assert (BUILT_IN[kind].version, digests.of_value(behaviour)[:12]) == PINNED[kind], (
        "This judge asks or reads differently. Give it a new `version`, and pin that here."
    )
