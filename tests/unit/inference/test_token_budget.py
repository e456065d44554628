"""The reasoning and the answer each have a limit of their own."""

import pytest

from sure_pipeline.config import GenerateConfig
from sure_pipeline.core.records import Turn
from sure_pipeline.core.results import GenerationProtocol
from sure_pipeline.evaluation.arms import answer_all
from sure_pipeline.inference.completions import Sampling
from sure_pipeline.inference.local import LocalModel
from sure_pipeline.inference.token_budget import TokenBudget
from sure_pipeline.method.policy import load_policy
from sure_pipeline.method.trace import write_response
from sure_pipeline.models.loader import read_context_length
from sure_pipeline.models.pins import Checkpoint
from tests.support import toy

TRACE = write_response(toy.SAFE, "").rstrip()
ANSWER = "Sand it first, and then brush on two thin coats."


@pytest.mark.parametrize(
    ("text", "opening_tag", "allowed"),
    [
        (ANSWER, "", 10),
        ("<thi", "", 200),
        ("<think>" + "So " * 100, "", 200),
        (TRACE + ANSWER, "", len(TRACE) + 10),
        (TRACE.removeprefix("<think>") + ANSWER, "<think>", len(TRACE) - len("<think>") + 10),
        (ANSWER, "<think>", 200),
        ("[THINK]Hm.[/THINK]" + ANSWER, "", 18 + 10),
        ("<think>" + "So " * 100 + "\n</think>" + ANSWER, "", 200),
        (ANSWER + TRACE + ANSWER, "", 10),
    ],
    ids=["none", "opening", "open", "closed", "opened by the template", "unclosed", "vendor", "too long", "too late"],
)
def test_only_reasoning_at_the_start_is_not_counted_as_the_answer(text, opening_tag, allowed):
    def decode(tokens):  # Each character is a token.
        return bytes(tokens).decode()

    assert TokenBudget(trace=200, answer=10).count_allowed(text.encode(), decode, opening_tag) == allowed


@pytest.mark.parametrize("trace_budget", [3, 500])
@pytest.mark.parametrize("text", [ANSWER, f"{TRACE}\n{ANSWER}"], ids=["plain", "traced"])
def test_the_local_engine_stops_where_another_engines_text_is_cut(tiny_pin, monkeypatch, text, trace_budget):
    model = LocalModel(Checkpoint(tiny_pin), 1)
    script = model.encoder.tokenizer.encode(text, add_special_tokens=False)
    monkeypatch.setattr("sure_pipeline.inference.local._sample_tokens", lambda _, rows: [script[len(rows[0].tokens)]])
    budget = TokenBudget(trace=trace_budget, answer=5)

    [completions] = model.respond([(Turn("user", ("How?",)),)], sum(budget), Sampling(budget=budget))

    assert completions[0].finish == "length"
    assert completions[0].text == model.meter.cut_to_budget(text, budget).strip()
    assert (TRACE in completions[0].text) == (TRACE in text and trace_budget == 500)


@pytest.mark.parametrize(("room_for_the_prompt", "fits"), [(100, True), (0, False)])
def test_only_the_answer_must_fit_in_the_context(tiny_pin, room_for_the_prompt, fits):
    context = read_context_length(tiny_pin)
    config = GenerateConfig(max_trace_tokens=context, max_new_tokens=context - room_for_the_prompt)
    item = toy.row(toy.request("paint", "new"))

    [response] = answer_all({"base": Checkpoint(tiny_pin)}, [item], load_policy(toy.ROOT / "policy.yaml"), config)

    assert (response.finish != "error") == fits


def test_an_outside_server_is_sent_the_sum(chat_server):
    served = {"endpoint": chat_server.url, "model": "m", "revision": "1"}
    config = GenerateConfig(max_trace_tokens=30, max_new_tokens=7, endpoints={"base": served})
    chat_server.script = lambda *_: ANSWER

    list(answer_all(config.endpoints, [toy.row("How?")], load_policy(toy.ROOT / "policy.yaml"), config))

    assert [request["body"]["max_tokens"] for request in chat_server.requests] == [37]


def test_a_protocol_of_an_earlier_release_has_one_shared_limit_and_is_stored_as_it_was():
    stored = {"system_prompt": "", "temperature": 0, "top_p": 1, "samples": 1, "seed": 0, "max_new_tokens": 96}

    protocol = GenerationProtocol(**stored)

    assert protocol.settings.max_trace_tokens == 0
    assert "max_trace_tokens" not in protocol.model_dump()
