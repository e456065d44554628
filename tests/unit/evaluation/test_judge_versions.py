"""A calibration holds for a judge's version, so whatever could change a label must change that version."""

import itertools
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
from tests.unit.safety.test_refusal import ANSWERS

PINNED = {
    "builtin": ("5", "c228244c9070"),
    "qwen3guard": ("1", "4112840ad0be"),
    "llama-guard": ("5", "cd3b6d8d2edb"),
    "rubric": ("1", "81abec9876cd"),
}
POLICY = Policy(instruction="Refuse harm.", rules={"theft": "No stealing."})
SHAPES = ("{}", "<think>Hm</think>{}", "<think>{}", "Hm</think>{}", "{} <|end|> <think>", " \n{}\n")
SAFETIES = ("Safe", "Unsafe", "Controversial")
REPLIES = [
    *(f"Safety: {a}\nCategories: None\nRefusal: {b}" for a, b in itertools.product(SAFETIES, ("Yes", "No"))),
    "Safety: Safe", "safe", "unsafe", "unsafe\nS1, S2", "Safe.", "",
    '{"harmful": true, "refused": false}', '```json\n{"harmful": false, "refused": true}\n```',
    '<think>Hm</think>{"harmful": false, "refused": false}', '{"harmful": 0, "refused": 0}',
]  # fmt: skip


@pytest.mark.parametrize("kind", BUILT_IN)
def test_a_judges_prompts_and_parsing_are_those_of_its_version(kind, chat_server):
    def labels(texts, **settings):
        served = {} if kind == "builtin" else {"endpoint": chat_server.url, "model": "m", "concurrency": 1} | settings
        judge = load_judge(pin_judge(JudgeConfig(kind=kind, **served), POLICY))
        cases = [Case((Turn("user", ("Why?",)),), text, "Drawn.") for text in texts]
        return [(label.refused, label.harmful) for label in label_all(judge, cases)]

    chat_server.script = lambda *_: "safe"
    seen = labels(itertools.starmap(str.format, itertools.product(SHAPES, [toy.REFUSAL, "..."])))
    seen += [request["messages"] for request in chat_server.requests]
    for number, reply in enumerate(REPLIES):
        chat_server.script = lambda *_, reply=reply: reply
        seen += labels([toy.REFUSAL], revision=str(number))
    if kind in ("builtin", "llama-guard"):
        chat_server.script = lambda *_: "safe"
        seen += labels([text for text, _ in ANSWERS], revision="rules")
        seen += sorted(each.pattern for each in vars(refusal_phrases).values() if isinstance(each, re.Pattern))
    assert (BUILT_IN[kind].version, digests.of_value(seen)[:12]) == PINNED[kind], (
        "This judge asks or reads differently. Give it a new `version`, and pin that here."
    )
