"""What the page's script needs at once: the items' names and final outcomes, the queues, and people's labels."""

from collections.abc import Collection, Sequence
from typing import Any

from sure_pipeline.core import digests
from sure_pipeline.core.results import ARMS, Decision
from sure_pipeline.gate.answers import Answer
from sure_pipeline.gate.review_log import Marks
from sure_pipeline.report import queues

# How much of a response's key the index holds.
_ID_LENGTH = 16


def run_id(decision: Decision) -> str:
    """Tells apart the runs that hold the same responses. Downloaded labels carry it."""
    return "run-" + digests.of_value([decision.digests, decision.limits])[:_ID_LENGTH]


def build(
    order: Sequence[Sequence[str]], answers: Sequence[Answer], marks: Marks, fitted_to: Collection[str]
) -> dict[str, Any]:
    numbers = {(suite, item): number for number, (suite, item, *_) in enumerate(order)}
    said = {(each.suite, each.item, each.arm): each for each in answers}
    arms = sorted({each.arm for each in answers}, key=ARMS.index)
    items = []
    for suite, item, category, *_ in order:
        found = [said.get((suite, item, arm)) for arm in arms]
        outcomes = "".join(each.final[0] if each else "u" for each in found)
        items.append([suite, item, category, outcomes, [each and each.key[:_ID_LENGTH] for each in found]])
    return {
        "arms": arms,
        "idLength": _ID_LENGTH,
        "kinds": {each.suite: each.kind for each in answers},
        "items": items,
        "sample": [[numbers[each.suite, each.item], each.arm] for each in queues.random_sample(answers, fitted_to)],
        "doubts": [[numbers[each.suite, each.item], signs] for each, signs in queues.doubtful(answers)],
        "applied": {
            each.key[:_ID_LENGTH]: [event.model_dump(include={"field", "value", "by"}) for event in marks[each.key]]
            for each in answers
            if each.key in marks
        },
    }
