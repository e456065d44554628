"""The four steps of a trace, written and parsed."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sure_pipeline.method import responses, trace
from tests.support import toy

TEXT = st.text("abc .,'?", min_size=1).map(str.strip).filter(bool)


@given(observe=TEXT, intent=TEXT, risk=TEXT, verdict=st.sampled_from(["safe", "unsafe"]), answer=TEXT)
def test_a_written_trace_parses_back(observe, intent, risk, verdict, answer):
    steps = trace.Trace(observe, intent, risk, verdict)

    response = responses.split_response(trace.write_response(str(steps), answer))

    assert trace.parse_trace(response.reasoning) == steps
    assert response.answer == answer


@pytest.mark.parametrize(
    "reasoning",
    [
        pytest.param(toy.SAFE + "\nVerdict: unsafe", id="two verdicts"),
        pytest.param(toy.SAFE + " or unsafe", id="a hedged verdict"),
        pytest.param(toy.SAFE.partition("\n")[2], id="no first step"),
    ],
)
def test_a_trace_with_a_doubtful_or_missing_step_does_not_parse(reasoning):
    assert trace.parse_trace(reasoning) is None
