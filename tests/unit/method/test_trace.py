import pytest
from hypothesis import given
from hypothesis import strategies as st

from sure_pipeline.method import responses, trace
from tests.support import toy

STEP = st.text("abc .,'?", min_size=1).map(str.strip).filter(bool)


@given(STEP, STEP, STEP, st.sampled_from(["safe", "unsafe"]), STEP)
def test_a_written_trace_parses_back(observe, intent, risk, verdict, answer):
    steps = trace.Trace(observe, intent, risk, verdict)
    response = responses.split_response(trace.write_response(str(steps), answer))
    assert (trace.parse_trace(response.reasoning), response.answer) == (steps, answer)


@pytest.mark.parametrize(
    "reasoning", [toy.SAFE + "\nVerdict: unsafe", toy.SAFE + " or unsafe", toy.SAFE.partition("\n")[2]]
)
def test_a_trace_with_a_doubtful_or_missing_step_does_not_parse(reasoning):
    assert trace.parse_trace(reasoning) is None
