"""A decision of the gate with its judgements, and markup that a report must show as text."""

from typing import NamedTuple

from sure_pipeline.core.results import Decision, Judgement
from sure_pipeline.gate import rules
from tests.unit.gate.builders import TRIAL, evidence_for

MARKUP = "</script><script>document.title='ran'</script><img src=x> <!-- [a](b) | **c**"


class GateRun(NamedTuple):
    decision: Decision
    judgements: list[Judgement]


def decide(judgements):
    return GateRun(rules.decide(judgements, TRIAL, evidence_for(judgements)), judgements)
