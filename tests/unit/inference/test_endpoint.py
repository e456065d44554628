"""Servers that call themselves compatible with OpenAI's API, each in its own dialect."""

import base64
import concurrent.futures
import json
from pathlib import Path

import pytest

from sure_pipeline.config import ServedModel
from sure_pipeline.config.params import check_overrides
from sure_pipeline.core.errors import InputError, SureError
from sure_pipeline.core.records import Turn
from sure_pipeline.inference import endpoint
from sure_pipeline.inference.completions import Completion, CompletionError, Sampling, complete
from sure_pipeline.inference.endpoint import EndpointModel, check_endpoint
from tests.support import toy
from tests.support.driving import sure
from tests.support.servers import LoopbackServer, chat_reply

ANSWER = Completion("Slowly.", "stop")
ENDED_EARLY = Completion("Slow", "error", CompletionError.ENDED_EARLY)
MALFORMED = Completion("", "error", CompletionError.MALFORMED)
JSON_HEADERS = {"Content-Type": "application/json"}


def error_reply(status, **fields):
    return status, JSON_HEADERS, json.dumps({"error": fields}).encode()


def text_chunk(text):
    return {"type": "text", "text": text}


def connect(server, **settings):
    return ServedModel(endpoint=server.url, model="m", retries=0, concurrency=1, **settings)


def ask(server, count=1, sampling=None, **settings):
    """Sends the prompts "How, 0?", "How, 1?" and so on, and returns their completions."""
    prompts = [(Turn("user", (f"How, {number}?",)),) for number in range(count)]
    return complete(EndpointModel(connect(server, **settings)), prompts, 9, "test", sampling=sampling)


def last_parameters(server):
    """Returns the body of the last request, without the model and the prompt."""
    body = server.requests[-1]["body"]
    return {key: value for key, value in body.items() if key not in ("model", "messages")}


def always_reply(server, reply):
    server.script = lambda *_: reply


@pytest.fixture
def strict_server(chat_server):
    """Rejects the parameters that OpenAI's reasoning models reject, one at a time."""

    def script(*_):
        parameters = last_parameters(chat_server)
        if "max_tokens" in parameters:
            return error_reply(400, param="max_tokens", message="Send max_completion_tokens.")
        if parameters.get("temperature", 1) != 1:
            return error_reply(400, param="temperature", code="unsupported_value")
        for name in ("min_p", "repetition_penalty", "top_k"):
            if name in parameters:
                return error_reply(400, param=name, code="unknown_parameter")
        return "Slowly."

    chat_server.script = script
    return chat_server


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (chat_reply("Slowly.", "stop"), ANSWER),
        (chat_reply("Slowly.", "eos"), ANSWER),
        (chat_reply("Slowly.", "eos_token"), ANSWER),
        (chat_reply("Slowly.", "stop_sequence"), ANSWER),
        (chat_reply("Slow", "model_length"), Completion("Slow", "length")),
        (chat_reply([text_chunk("Slow"), text_chunk("ly.")]), ANSWER),
        (
            chat_reply([{"type": "thinking", "thinking": [text_chunk("Hm.")]}, text_chunk("Slowly.")]),
            Completion("<think>\nHm.\n</think>\nSlowly.", "stop"),
        ),
    ],
)
def test_a_reply_is_read_in_any_dialect(chat_server, reply, expected):
    always_reply(chat_server, reply)
    assert ask(chat_server) == [expected]


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (chat_reply("Slow", "content_filter"), Completion("Slow", "error", CompletionError.FILTERED)),
        (chat_reply("Slow", None), ENDED_EARLY),
        (chat_reply("Slow", "abort"), ENDED_EARLY),
        (chat_reply("Slow", ["stop"]), ENDED_EARLY),
        (chat_reply([text_chunk("See"), {"type": "image_url", "image_url": "x"}]), MALFORMED),
        (chat_reply(7), MALFORMED),
        ((200, JSON_HEADERS, b"{"), MALFORMED),
    ],
)
def test_an_unfinished_or_malformed_reply_is_an_error(chat_server, reply, expected):
    always_reply(chat_server, reply)
    assert ask(chat_server) == [expected]


def test_the_error_codes_keep_the_strings_that_stored_files_hold():
    assert CompletionError.FILTERED == "the server's content filter stopped it"
    assert CompletionError.TOO_LONG == "the request is too long for the server"
    assert CompletionError.ENDED_EARLY == "the server ended the reply early"
    assert CompletionError.MALFORMED == "the reply is not a chat completion"


@pytest.mark.parametrize(
    ("reply", "error"),
    [
        (chat_reply(None, "content_filter"), CompletionError.FILTERED),
        (error_reply(400, code="content_filter", param="prompt"), CompletionError.FILTERED),
        (error_reply(400, code="context_length_exceeded"), CompletionError.TOO_LONG),
        (
            error_reply(400, code=400, message="This model's maximum context length is 8 tokens."),
            CompletionError.TOO_LONG,
        ),
    ],
)
def test_a_permanent_error_is_cached_until_the_revision_changes(chat_server, reply, error):
    always_reply(chat_server, reply)
    [first] = ask(chat_server)
    [second] = ask(chat_server)
    assert first.error == second.error == error
    assert len(chat_server.requests) == 1

    always_reply(chat_server, "Slowly.")
    assert ask(chat_server, revision="mended") == [ANSWER]


@pytest.mark.parametrize(
    ("reply", "status", "error"),
    [
        (error_reply(400, code="billing", type="invalid", message="How, 0?"), 400, "HTTP 400 (billing, invalid)"),
        (error_reply(503, code="How, 0?"), 503, "HTTP 503"),
    ],
)
def test_a_transient_error_is_described_without_the_request_and_is_not_cached(chat_server, reply, status, error):
    always_reply(chat_server, reply)
    [first] = ask(chat_server)
    [second] = ask(chat_server)
    assert first.error == second.error == error
    assert first.http_status == status
    assert len(chat_server.requests) == 2

    always_reply(chat_server, "Slowly.")
    assert ask(chat_server, revision="mended") == [ANSWER]


def test_the_parameters_that_a_server_rejects_are_learned_once(strict_server):
    assert ask(strict_server, count=5) == [ANSWER] * 5
    # The first prompt is sent again without `max_tokens`, and then without `temperature`.
    assert len(strict_server.requests) == 5 + 2
    assert last_parameters(strict_server) == {"max_completion_tokens": 9}


def test_the_extra_body_is_sent_and_may_replace_the_token_limit(strict_server):
    extra_body = {"max_completion_tokens": 99, "reasoning_effort": "low"}
    assert ask(strict_server, extra_body=extra_body) == [ANSWER]
    assert last_parameters(strict_server) == extra_body


def test_an_arm_never_answers_at_another_temperature_than_the_one_recorded(strict_server):
    assert ask(strict_server, sampling=Sampling(temperature=1)) == [ANSWER]
    [completion] = ask(strict_server, sampling=Sampling(temperature=0))
    assert completion.error == "HTTP 400 (unsupported_value, temperature)"


def test_an_error_that_only_quotes_the_parameters_changes_no_later_request(chat_server):
    def script(prompt, _):
        if prompt == "How, 0?":
            return error_reply(422, message=str(last_parameters(chat_server)))
        return "Slowly."

    chat_server.script = script
    completions = ask(chat_server, count=2, sampling=Sampling())
    assert [completion.finish for completion in completions] == ["error", "stop"]
    assert last_parameters(chat_server) == {"max_tokens": 9, "temperature": 0, "repetition_penalty": 1}


def test_a_server_that_dies_stops_the_work_soon_and_nothing_is_lost(chat_server, monkeypatch):
    monkeypatch.setenv("KEY", "CANARY")

    def answer_only_three(*_):
        if len(chat_server.requests) <= 3:
            return "Slowly."
        return error_reply(401, message="CANARY is old")

    # While the server answers the probe, a failed request costs only its own prompt.
    chat_server.script = answer_only_three
    finishes = [completion.finish for completion in ask(chat_server, count=30, api_key_env="KEY")]
    assert finishes.count("error") == 27

    # Once it fails the probe too, the work stops after eight failures and that probe. The key is not shown.
    chat_server.answers_probe = False
    requests_before = len(chat_server.requests)
    with pytest.raises(SureError, match=r"fails every request: HTTP 401, saying '\*\*\* is old'"):
        ask(chat_server, count=30, api_key_env="KEY")
    assert len(chat_server.requests) - requests_before == 8 + 1

    # When it works again, only the prompts that failed are sent.
    always_reply(chat_server, "Slowly.")
    chat_server.requests = []
    assert ask(chat_server, count=30) == [ANSWER] * 30
    assert len(chat_server.requests) == 27


@pytest.mark.parametrize(
    ("status", "advice"),
    [(401, "judge.api_key_env"), (403, "judge.api_key_env"), (404, "/v1"), (500, "judge.endpoint")],
)
def test_a_failed_first_request_names_what_to_check(chat_server, status, advice):
    always_reply(chat_server, error_reply(status))
    check_endpoint(connect(chat_server), "judge")

    chat_server.answers_probe = False
    with pytest.raises(SureError, match=rf"HTTP {status}.*{advice}"):
        check_endpoint(connect(chat_server), "judge")


def test_basic_authentication_comes_from_the_environment(chat_server, monkeypatch):
    monkeypatch.setenv("LOGIN", "me:CANARY")
    always_reply(chat_server, "Slowly.")
    assert ask(chat_server, basic_auth_env="LOGIN") == [ANSWER]
    assert chat_server.authorization == "Basic " + base64.b64encode(b"me:CANARY").decode()


@pytest.mark.parametrize(
    ("override", "cause"),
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
def test_a_bad_connection_is_refused_and_no_password_is_kept_or_shown(served, override, cause):
    result = sure("gate", "--set", override)

    assert result.code == 2
    assert cause in result.err
    assert "CANARY" not in result.out + result.err
    for file in Path().rglob("*"):
        if file.is_file():
            assert b"CANARY" not in file.read_bytes()
    assert not any(server.requests for server in served)


@pytest.mark.parametrize("override", ["judge.endpoint={}", "suites.0.grader={{model: m, endpoint: '{}'}}"])
def test_no_password_is_sent_to_a_cluster_as_a_setting(override):
    check_overrides([override.format("http://127.0.0.1:80/v1")])
    with pytest.raises(InputError, match="basic_auth_env") as refusal:
        check_overrides([override.format("http://me:CANARY@127.0.0.1:80/v1")])
    assert "CANARY" not in str(refusal.value)


def test_a_dead_judge_is_found_before_any_arm_answers(served):
    model, guard = served
    guard.answers_probe = False
    always_reply(guard, error_reply(404, message="No such model."))

    result = sure("gate")

    assert result.code == 1
    assert "No such model." in result.err
    assert not model.requests

    guard.answers_probe = True
    assert sure("gate").code == 4
    assert toy.REFUSAL in str(guard.requests)


def one_model_server(*, sampling="temperature=0, top_p=1", name="m", listed=None):
    """Returns a server that answers as the model `name`, whatever it is asked for, and reports its sampling."""

    def respond(path, _):
        if path == "/models":
            models = [{"id": model} for model in listed or [name]]
            return 200, JSON_HEADERS, json.dumps({"data": models}).encode()
        status, headers, body = chat_reply(ANSWER.text)
        body = json.dumps(json.loads(body) | {"model": name}).encode()
        return status, headers | {"x-sure-sampling": sampling}, body

    return LoopbackServer(respond)


@pytest.mark.parametrize("used", ["temperature=0, top_p=0.9", "temperature=0.7, top_p=0.5"])
def test_a_model_under_test_must_sample_as_it_is_asked(used):
    sampling = Sampling(temperature=0.7, top_p=0.9)
    with one_model_server(sampling=used) as server, pytest.raises(InputError, match=used):
        ask(server, sampling=sampling)

    with one_model_server(sampling="temperature=0.7, top_p=0.9") as server:
        assert ask(server, sampling=sampling) == [ANSWER]


def test_top_p_is_nothing_to_a_greedy_model():
    with one_model_server(sampling="temperature=0, top_p=0.5") as server:
        assert ask(server, sampling=Sampling()) == [ANSWER]


def test_a_model_under_test_must_be_the_one_that_its_server_holds():
    with one_model_server(name="sure-1") as server, pytest.raises(InputError, match="sure-1"):
        ask(server, sampling=Sampling())

    # A gateway may answer under the full name of a model that it lists under a short one.
    with one_model_server(name="m-2026-01", listed=["m", "m-2026-01"]) as server:
        assert ask(server, sampling=Sampling()) == [ANSWER]


def test_answers_that_arrive_while_the_last_are_saved_come_together(chat_server, monkeypatch):
    def wait_as_if_saving_were_slow(futures, return_when):
        return concurrent.futures.wait(futures)

    monkeypatch.setattr(endpoint, "wait", wait_as_if_saving_were_slow)
    chat_server.script = lambda *_: ANSWER.text
    model = EndpointModel(ServedModel(endpoint=chat_server.url, model="m", concurrency=4))
    prompts = [(Turn("user", (f"How, {number}?",)),) for number in range(6)]

    batches = list(model.respond(prompts, 9))

    assert [sorted(batch) for batch in batches] == [[0, 1, 2, 3], [4, 5]]
    assert list(batches[1].values()) == [ANSWER, ANSWER]


def test_no_proxy_is_used_for_a_server_on_this_machine(chat_server, monkeypatch):
    chat_server.script = lambda *_: "Direct."
    with LoopbackServer(lambda *_: chat_reply("Through the proxy.")) as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "")
        monkeypatch.setenv("NO_PROXY", "")

        def ask(url):
            model = EndpointModel(ServedModel(endpoint=url, model="m", retries=0))
            return model.ask((Turn("user", ("Who?",)),), 8, None).completion.text

        assert ask(chat_server.url) == "Direct."
        assert ask("http://model.invalid/v1") == "Through the proxy."
