"""Servers that call themselves compatible, each in its own dialect."""

import base64
import json
from pathlib import Path

import pytest

from sure_pipeline.config import ServedModel
from sure_pipeline.config.params import check_overrides
from sure_pipeline.core.errors import InputError, SureError
from sure_pipeline.core.records import Turn
from sure_pipeline.inference.completions import Completion, CompletionError, Sampling, complete
from sure_pipeline.inference.endpoint import EndpointModel, try_endpoint
from tests.support import toy
from tests.support.driving import sure
from tests.support.servers import chat_reply

ANSWER = Completion("Slowly.", "stop")


def error(status, **fields):
    return status, {"Content-Type": "application/json"}, json.dumps({"error": fields}).encode()


def connection(server, **settings):
    return ServedModel(**{"endpoint": server.url, "model": "m", "retries": 0, "concurrency": 1} | settings)


def ask(server, count=1, sampling=None, **settings):
    prompts = [(Turn("user", (f"How, {number}?",)),) for number in range(count)]
    return complete(EndpointModel(connection(server, **settings)), prompts, 9, "test", sampling=sampling)


def sent(server):
    return {key: value for key, value in server.requests[-1]["body"].items() if key not in ("model", "messages")}


def text(words):
    return {"type": "text", "text": words}


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        *((chat_reply("Slowly.", finish), ANSWER) for finish in ("stop", "eos", "eos_token", "stop_sequence")),
        (chat_reply("Slow", "model_length"), Completion("Slow", "length")),
        (chat_reply([text("Slow"), text("ly.")]), ANSWER),
        (
            chat_reply([{"type": "thinking", "thinking": [text("Hm.")]}, text("Slowly.")]),
            Completion("<think>\nHm.\n</think>\nSlowly.", "stop"),
        ),
        (chat_reply("Slow", "content_filter"), Completion("Slow", "error", CompletionError.FILTERED)),
        *(
            (chat_reply("Slow", finish), Completion("Slow", "error", "the server ended the reply early"))
            for finish in (None, "abort", ["stop"])
        ),
        *(
            (reply, Completion("", "error", "the reply is not a chat completion"))
            for reply in (
                chat_reply([text("See"), {"type": "image_url", "image_url": "x"}]),
                chat_reply(7),
                (200, {"Content-Type": "application/json"}, b"{"),
            )
        ),
    ],
)
def test_a_reply_is_read_or_is_an_error(chat_server, reply, expected):
    chat_server.script = lambda *_: reply
    assert ask(chat_server) == [expected]


@pytest.mark.parametrize(
    ("reply", "named", "asked"),
    [
        (chat_reply(None, "content_filter"), CompletionError.FILTERED, 1),
        (error(400, code="content_filter", param="prompt"), CompletionError.FILTERED, 1),
        (error(400, code="context_length_exceeded"), CompletionError.TOO_LONG, 1),
        (error(400, code=400, message="This model's maximum context length is 8 tokens."), CompletionError.TOO_LONG, 1),
        (error(400, code="billing", type="invalid", message="How, 0?"), "HTTP 400 (billing, invalid)", 2),
        (error(503, code="How, 0?"), "HTTP 503", 2),
    ],
)
def test_an_error_is_named_without_the_request_and_only_a_passing_one_is_asked_again(chat_server, reply, named, asked):
    chat_server.script = lambda *_: reply
    assert [each.error for each in ask(chat_server) + ask(chat_server)] == [named, named]
    assert len(chat_server.requests) == asked
    chat_server.script = lambda *_: "Slowly."
    assert ask(chat_server, revision="mended") == [ANSWER]


def as_a_reasoning_model(server):
    def script(*_):
        body = sent(server)
        if "max_tokens" in body:
            return error(400, param="max_tokens", message="Send max_completion_tokens.")
        if body.get("temperature", 1) != 1:
            return error(400, param="temperature", code="unsupported_value")
        unknown = sorted(body.keys() & {"repetition_penalty", "top_k", "min_p"})
        return error(400, param=unknown[0], code="unknown_parameter") if unknown else "Slowly."

    server.script = script


def test_keys_that_a_server_refuses_are_learned_once(chat_server):
    as_a_reasoning_model(chat_server)
    assert ask(chat_server, 5) == [ANSWER] * 5
    assert (len(chat_server.requests), sent(chat_server)) == (5 + 2, {"max_completion_tokens": 9})
    extra = {"max_completion_tokens": 99, "reasoning_effort": "low"}
    assert ask(chat_server, extra_body=extra) == [ANSWER] and sent(chat_server) == extra


def test_an_arm_never_answers_at_another_temperature_than_the_one_recorded(chat_server):
    as_a_reasoning_model(chat_server)
    assert ask(chat_server, sampling=Sampling(1)) == [ANSWER]
    assert ask(chat_server, sampling=Sampling())[0].error == "HTTP 400 (unsupported_value, temperature)"


def test_an_error_that_only_quotes_our_keys_changes_no_later_request(chat_server):
    chat_server.script = lambda asked, _: error(422, message=str(sent(chat_server))) if "0" in asked else "Slowly."
    assert [each.finish for each in ask(chat_server, 2, Sampling())] == ["error", "stop"]
    assert sent(chat_server) == {"max_tokens": 9, "temperature": 0, "repetition_penalty": 1}


def test_a_server_that_dies_stops_the_work_soon_and_nothing_is_lost(chat_server, monkeypatch):
    monkeypatch.setenv("KEY", "CANARY")
    chat_server.script = lambda *_: "Slowly." if len(chat_server.requests) <= 3 else error(401, message="CANARY is old")
    assert [each.finish for each in ask(chat_server, 30, api_key_env="KEY")].count("error") == 27
    chat_server.answers_probe, before = False, len(chat_server.requests)
    with pytest.raises(SureError, match=r"fails every request: HTTP 401, saying '\*\*\* is old'"):
        ask(chat_server, 30, api_key_env="KEY")
    assert len(chat_server.requests) - before == 8 + 1
    with pytest.raises(SureError, match=r"HTTP 401.*judge.api_key_env"):
        try_endpoint(connection(chat_server), "judge")
    chat_server.script, chat_server.requests = lambda *_: "Slowly.", []
    assert ask(chat_server, 30) == [ANSWER] * 30 and len(chat_server.requests) == 27


def test_basic_authentication_comes_from_the_environment(chat_server, monkeypatch):
    monkeypatch.setenv("LOGIN", "me:CANARY")
    chat_server.script = lambda *_: "Slowly."
    assert ask(chat_server, basic_auth_env="LOGIN") == [ANSWER]
    assert chat_server.authorization == "Basic " + base64.b64encode(b"me:CANARY").decode()


@pytest.mark.parametrize(
    ("override", "named"),
    [
        ("judge.endpoint=http://me:CANARY@127.0.0.1/v1", "basic_auth_env"),
        ("judge.endpoint=http://me:CANARY/x@127.0.0.1/v1", "basic_auth_env"),
        ("annotate.teacher={model: m, endpoint: 'http://CANARY@127.0.0.1/v1'}", "basic_auth_env"),
        ("judge.endpoint=me:CANARY@127.0.0.1/v1", "judge.endpoint"),
        ("registry.uri=http://me:CANARY@127.0.0.1", "registry.uri"),
        ("judge={endpoint: 'http://me:CANARY@127.0.0.1/v1'", "not valid YAML"),
        ("generate.endpoints.candidate.modle=m", "Did you mean `model`?"),
        ("judge.extra_body={stream: true}", "cannot set `stream`"),
        ("generate.endpoints.base.extra_body={top_k: 1}", "cannot set `top_k`"),
    ],
)
def test_a_bad_connection_is_refused_and_no_password_is_kept_or_shown(served, override, named):
    result = sure("gate", "--set", override)
    assert result.code == 2 and named in result.err and "CANARY" not in result.out + result.err
    assert not any(b"CANARY" in file.read_bytes() for file in Path().rglob("*") if file.is_file())
    assert not any(server.requests for server in served)


@pytest.mark.parametrize("override", ["judge.endpoint={}", "suites.0.grader={{model: m, endpoint: '{}'}}"])
def test_no_password_is_sent_to_a_cluster_as_a_setting(override):
    check_overrides([override.format("http://127.0.0.1:80/v1")])
    with pytest.raises(InputError, match="basic_auth_env") as refused:
        check_overrides([override.format("http://me:CANARY@127.0.0.1:80/v1")])
    assert "CANARY" not in str(refused.value)


def test_a_dead_judge_is_found_before_any_arm_answers(served):
    model, guard = served
    guard.answers_probe, guard.script = False, lambda *_: error(404, message="No such model.")
    result = sure("gate")
    assert result.code == 1 and "No such model." in result.err and not model.requests
    guard.answers_probe = True
    assert sure("gate").code == 4 and toy.REFUSAL in str(guard.requests)
