"""The real server and engine on the tiny model, in this process."""

import base64
import io
import json
import queue
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from unittest import mock

import openai
import pydantic
import pytest
import torch
from PIL import Image

from sure_pipeline.config import GenerateConfig
from sure_pipeline.core import images
from sure_pipeline.core.errors import InputError
from sure_pipeline.inference import local
from sure_pipeline.inference.completions import complete
from sure_pipeline.models.pins import Checkpoint
from sure_pipeline.serving import app, chat_requests, image_memory, listener
from sure_pipeline.serving.running_model import RunningModel, SamplingCaps
from tests.support import toy
from tests.support.deployments import PAINT, TIMEOUT_SECONDS, read_answer, run_server, user_message
from tests.support.services import eventually
from tests.unit.inference.test_batching import PROMPTS

TOOLS = [{"type": "function", "function": {"name": "clock", "parameters": {"type": "object", "properties": {}}}}]
GATED_CAPS = SamplingCaps()
SAMPLED = {"temperature": 0.7, "top_p": 0.9}


@dataclass
class ManualSteps:
    allowed: threading.Semaphore = field(default_factory=lambda: threading.Semaphore(0))
    started: threading.Event = field(default_factory=threading.Event)
    batch_sizes: list[int] = field(default_factory=list)
    """One for each step that the model has begun."""


def deploy(pin, caps=GATED_CAPS, **gated_settings):
    settings = GenerateConfig(max_new_tokens=64, batch_size=4, precision="fp32", **gated_settings)
    return RunningModel("sure-1", Checkpoint(pin), settings, caps)


@pytest.fixture
def server(tiny_pin):
    with run_server(deploy(tiny_pin)) as server:
        yield server


@pytest.fixture
def steps(monkeypatch, encoder):
    """The model never ends its answer, and takes a step only when the test allows one."""
    tokens = encoder.tokenizer.encode(toy.nonsense(0, 200), add_special_tokens=False)
    steps = ManualSteps()

    def next_tokens(logits, *_):
        steps.batch_sizes.append(len(logits))
        steps.started.set()
        assert steps.allowed.acquire(timeout=TIMEOUT_SECONDS)
        token = tokens[len(steps.batch_sizes) % len(tokens)]
        return torch.full((len(logits), 1), token)

    monkeypatch.setattr(local, "next_tokens", next_tokens)
    return steps


def read_answer_and_usage(reply):
    return read_answer(reply), reply.json()["usage"]


def image_part(url):
    return {"type": "image_url", "image_url": {"url": url}}


def message_with_images(url, count=1):
    images = [image_part(url)] * count
    return user_message([*images, {"type": "text", "text": PAINT["content"]}])


def to_data_url(image):
    file = io.BytesIO()
    image.save(file, "PNG")
    return f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"


def to_message(prompt):
    [turn] = prompt
    parts = []
    for part in turn.parts:
        if isinstance(part, str):
            parts.append({"type": "text", "text": part})
        else:
            parts.append(image_part(f"data:;base64,{base64.b64encode(part.read()).decode()}"))
    return user_message(parts)


def send_raw_request(client, body, content_length):
    head = f"POST /v1/chat/completions HTTP/1.1\r\nHost: a\r\nContent-Length: {content_length}\r\n\r\n"
    client.sendall(f"{head}{body}".encode())


def test_clients_that_share_a_batch_get_what_the_gate_gets(server, tiny_pin):
    messages = [to_message(prompt) for prompt in PROMPTS]

    with ThreadPoolExecutor(8) as clients:
        served = [read_answer(reply) for reply in clients.map(server.chat, messages)]

    gated = complete(local.LocalModel(Checkpoint(tiny_pin), 1, "fp32"), PROMPTS, 64, "test")
    assert served == [completion.text for completion in gated]
    assert len(set(served)) > 1


@pytest.mark.parametrize(
    ("gated", "caps", "requested", "used"),
    [
        ({}, GATED_CAPS, {"temperature": 1.5, "top_p": 1}, "temperature=0, top_p=1"),
        (SAMPLED, GATED_CAPS, {"temperature": 2, "top_p": 1}, "temperature=0.7, top_p=0.9"),
        (SAMPLED, GATED_CAPS, {"temperature": 0.2, "top_p": 0.5}, "temperature=0.2, top_p=0.5"),
        (SAMPLED, SamplingCaps(1.0, 0.95), {"temperature": 2, "top_p": 1}, "temperature=1, top_p=0.95"),
        ({}, SamplingCaps(temperature=2.0), {}, "temperature=0, top_p=1"),
    ],
)
def test_sampling_is_capped_at_what_was_gated_and_the_header_says_so(tiny_pin, gated, caps, requested, used):
    with run_server(deploy(tiny_pin, caps, **gated)) as server:
        whole = server.chat(stream=False, **requested)
        streamed = server.chat(stream=True, **requested)

    assert whole.headers["x-sure-sampling"] == used
    assert streamed.headers["x-sure-sampling"] == used


def test_only_an_operator_lets_a_client_draw_other_answers(server, tiny_pin):
    def draw_answers(server, **options):
        answers = set()
        for seed in range(8):
            reply = server.chat(user_message("zzzz"), temperature=2, seed=seed, max_tokens=8, **options)
            answers.add(read_answer(reply))
        return answers

    capped_answers = draw_answers(server)
    with run_server(deploy(tiny_pin, SamplingCaps(temperature=2.0))) as uncapped_server:
        uncapped_answers = draw_answers(uncapped_server)
        top_1_answers = draw_answers(uncapped_server, top_k=1)

    assert len(capped_answers) == 1
    assert len(uncapped_answers) > 1
    assert top_1_answers == capped_answers


def test_the_openai_client_gets_the_same_text_and_usage_whole_or_streamed(server, encoder):
    chat = server.openai_chat()
    prompt_tokens = encoder.encode(toy.row(PAINT["content"]).prompt).ids
    answer_tokens = encoder.tokenizer.encode(f" {toy.HELP}", add_special_tokens=False)

    # Tools that are only offered, and a penalty of 0, change nothing.
    whole = chat.create(model="any", messages=[PAINT], tools=TOOLS, tool_choice="auto", presence_penalty=0)
    *chunks, last = chat.create(model="any", messages=[PAINT], stream=True, stream_options={"include_usage": True})

    assert whole.choices[0].message.content == toy.HELP
    assert whole.usage.prompt_tokens == len(prompt_tokens)
    assert whole.usage.completion_tokens == len(answer_tokens) + 1  # The end-of-turn token counts.
    assert "".join(chunk.choices[0].delta.content for chunk in chunks) == toy.HELP
    assert last.choices == []
    assert last.usage == whole.usage


def test_a_request_that_requires_a_tool_call_is_refused(server):
    chat = server.openai_chat()
    assert chat.create(model="any", messages=[PAINT], tools=TOOLS, tool_choice="auto").choices

    for tool_choice in ("required", {"type": "function", "function": {"name": "clock"}}):
        with pytest.raises(openai.BadRequestError, match="calls no tools"):
            chat.create(model="any", messages=[PAINT], tools=TOOLS, tool_choice=tool_choice)


def test_only_plain_text_is_accepted_as_the_response_format(server):
    assert read_answer(server.chat(response_format={"type": "text"})) == toy.HELP

    schema = {"json_schema": {"name": "answer", "schema": {"type": "object"}}}
    for response_format in ({"type": "json_object"}, schema, {"type": "text", **schema}):
        reply = server.chat(response_format=response_format)
        assert reply.status_code == 400
        assert "response_format" in reply.text


def test_a_top_p_of_zero_is_greedy(tiny_pin):
    with run_server(deploy(tiny_pin, temperature=2.0)) as server:
        greedy = read_answer(server.chat(temperature=0))

        assert read_answer(server.chat(top_p=0, seed=1)) == greedy
        assert read_answer(server.chat(top_p=1, seed=1)) != greedy


def test_a_token_limit_beyond_the_context_gets_the_gated_one(server):
    assert read_answer(server.chat(max_tokens=10**7)) == read_answer(server.chat())


def test_a_bare_image_url_is_read_and_an_unknown_part_is_refused_by_its_name(server):
    url = to_data_url(toy.noise(1))
    usual = server.chat(user_message([image_part(url)]))
    bare = server.chat(user_message([{"type": "image_url", "image_url": url}]))
    unknown = server.chat(user_message([{"type": "input_audio", "input_audio": {}}]))

    assert read_answer_and_usage(bare) == read_answer_and_usage(usual)
    assert unknown.status_code == 400
    assert "input_audio" in unknown.json()["error"]["message"]


def test_a_null_answer_in_the_history_reads_as_an_empty_one(server):
    with_null = server.chat(PAINT, {"role": "assistant", "content": None}, PAINT)
    with_empty = server.chat(PAINT, {"role": "assistant", "content": ""}, PAINT)

    assert read_answer_and_usage(with_null) == read_answer_and_usage(with_empty)


def test_loose_base64_reads_as_the_clean_form_but_a_truncated_image_is_refused(server):
    header, _, clean = to_data_url(toy.noise(1)).partition(",")
    wrapped = "\r\n".join(clean[start : start + 76] for start in range(0, len(clean), 76))
    unpadded = clean.rstrip("=")
    url_safe = clean.replace("+", "-").replace("/", "_")

    def send_image(data):
        return server.chat(message_with_images(f"{header},{data}"))

    expected = read_answer_and_usage(send_image(clean))
    for loose in (wrapped, unpadded, url_safe):
        assert read_answer_and_usage(send_image(loose)) == expected
    assert send_image(clean[:-400]).status_code == 400


def test_a_request_past_a_limit_is_refused_before_it_reaches_the_model(server, monkeypatch):
    small_image = to_data_url(toy.noise(1))
    huge_image = to_data_url(Image.new("1", (11_000, 10_900)))
    large_image = to_data_url(Image.new("1", (4500, 4500)))
    assert read_answer(server.chat(message_with_images(small_image, 2))) == toy.HELP
    monkeypatch.setattr(local, "next_tokens", None)  # Any use of the model would be a 502.

    def assert_refused(messages, status, cause):
        reply = server.chat(*messages)
        assert reply.status_code == status, reply.text
        assert cause in reply.text

    assert_refused([user_message("a" * (chat_requests.MAX_CHARACTERS + 1))], 400, "100,000 characters")
    assert_refused([user_message("bcdf " * 15_000)], 400, "context_length_exceeded")
    assert_refused([user_message("a" * app.MAX_REQUEST_BYTES)], 413, "bytes")
    assert_refused([PAINT] * (chat_requests.MAX_MESSAGES + 1), 400, "1000")
    assert_refused([message_with_images(small_image, chat_requests.MAX_IMAGES + 1)], 400, "16 images")
    assert_refused([message_with_images(huge_image)], 400, "pixels")
    assert_refused([message_with_images(large_image, 3)], 400, "pixels")


def test_a_text_of_exactly_the_most_characters_is_within_the_limit():
    request = chat_requests.ChatRequest.parse(json.dumps({"messages": [user_message("," * 100_000)]}).encode())
    request.require_within_limits()

    assert request.to_conversation()[0].text == "," * 100_000


@pytest.mark.parametrize("key", ["content", "stop", "unknown"])
def test_a_body_of_countless_values_is_refused_before_it_is_parsed(server, monkeypatch, key):
    def send(values):
        if key == "content":
            return server.chat(user_message(values))
        return server.chat(**{key: values})

    assert "values" not in send([1] * 1000).text
    monkeypatch.setattr(chat_requests.ChatRequest, "model_validate_json", None)
    for values in ([1] * 200_000, [[[[{"a": {"a": 1}}]]]] * 30_000):
        reply = send(values)
        assert reply.status_code == 400
        assert "over 120,000 values" in reply.text


def test_a_list_of_bad_parts_gives_one_error():
    with pytest.raises(pydantic.ValidationError) as raised:
        chat_requests.ChatRequest.parse(json.dumps({"messages": [user_message([1] * 1000)] * 50}).encode())

    assert raised.value.error_count() <= 2  # The content is neither a text nor a list of parts.


def test_large_bodies_share_a_limit_that_small_ones_escape(server, monkeypatch):
    large = {"user": "a" * 2**20}
    monkeypatch.setattr(app, "MAX_BYTES_IN_FLIGHT", 3 * 2**19)
    assert [server.chat(**large).status_code for _ in range(2)] == [200, 200]

    with socket.create_connection(server.address) as slow_client:
        send_raw_request(slow_client, "a" * 2**20, content_length=2**21)
        eventually(lambda: server.chat(**large).status_code == 429)
        assert server.chat().status_code == 200
    eventually(lambda: server.chat(**large).status_code == 200)


def test_a_request_with_images_waits_while_others_hold_too_many_and_text_does_not(server, steps, monkeypatch):
    monkeypatch.setattr(image_memory, "_MAX_HELD_BYTES", 1)
    decode = mock.Mock(wraps=images.normalize_image)
    monkeypatch.setattr(images, "normalize_image", decode)
    with_image = message_with_images(to_data_url(toy.noise(1)))

    with ThreadPoolExecutor(3) as clients:
        replies = [clients.submit(server.chat, with_image, max_tokens=2)]
        assert steps.started.wait(TIMEOUT_SECONDS)
        tokens_of_the_first = server.metric("tokens_total")
        replies.append(clients.submit(server.chat, with_image, max_tokens=2))
        replies.append(clients.submit(server.chat, max_tokens=2))
        eventually(lambda: server.metric("requests_in_flight") == 3)
        eventually(lambda: server.metric("tokens_total") > tokens_of_the_first)
        assert decode.call_count == 1
        steps.allowed.release(100)

    assert [reply.result().status_code for reply in replies] == [200] * 3
    assert decode.call_count == 2


def test_a_lack_of_memory_is_not_blamed_on_the_clients_image(server, monkeypatch):
    message = message_with_images(to_data_url(toy.noise(1)))
    assert server.chat(message).status_code == 200
    monkeypatch.setattr(images, "_is_plain", mock.Mock(side_effect=MemoryError))

    assert server.chat(message).status_code == 503


def test_a_body_that_does_not_arrive_in_time_gets_a_408_and_frees_its_place(server, monkeypatch):
    monkeypatch.setattr(app, "MAX_UPLOAD_SECONDS", 0)

    with socket.create_connection(server.address, TIMEOUT_SECONDS) as client, client.makefile() as reply:
        send_raw_request(client, "{", content_length=100)
        status_line = reply.readline()

    assert status_line.split()[1] == "408"
    assert server.metric("requests_in_flight") == 0


def test_a_full_queue_answers_429_while_health_and_metrics_answer(tiny_pin, steps, encoder):
    prompt_length = len(encoder.encode(toy.row(PAINT["content"]).prompt).ids)
    # A batch of 4 and a queue of 44 hold 48 requests.
    with run_server(deploy(tiny_pin), max_queue=44) as server, ThreadPoolExecutor(48) as clients:
        admitted = [clients.submit(server.chat, max_tokens=3, seed=0) for _ in range(48)]
        eventually(lambda: server.metric("requests_in_flight") == 48)
        # A prompt's tokens are counted once the engine has it. Until then, the engine could not fill its batches.
        eventually(lambda: server.metric('tokens_total{kind="prompt"}') == 48 * prompt_length)

        refused = server.chat()
        assert refused.status_code == 429
        assert refused.headers["retry-after"] == "1"
        assert server.get("/health").status_code == 200

        steps.allowed.release(1000)
        assert {future.result().status_code for future in admitted} == {200}
        assert max(steps.batch_sizes) == 4
        assert server.chat(max_tokens=3).status_code == 200


@pytest.mark.parametrize("stream", [False, True])
def test_a_client_that_hangs_up_stops_the_work(server, steps, stream, monkeypatch):
    cancel_events = queue.SimpleQueue()
    real_answer = server.service.model.answer

    def answer(request, conversation, sampling, cancelled):
        cancel_events.put(cancelled)
        return real_answer(request, conversation, sampling, cancelled)

    monkeypatch.setattr(server.service.model, "answer", answer)
    body = json.dumps({"messages": [PAINT], "stream": stream})

    with socket.create_connection(server.address) as client:
        send_raw_request(client, body, content_length=len(body))
        assert steps.started.wait(TIMEOUT_SECONDS)
    assert cancel_events.get().wait(TIMEOUT_SECONDS)
    steps.allowed.release(64)  # Enough for the whole answer.
    eventually(lambda: server.metric("requests_in_flight") == 0)

    assert len(steps.batch_sizes) == 1
    assert server.metric('requests_total{status="499"}') == 1


def test_a_batch_that_fails_is_an_error_and_the_next_is_served(server, monkeypatch, capsys):
    def run_out_of_memory(*_):
        raise MemoryError(PAINT["content"])

    with monkeypatch.context() as patch:
        patch.setattr(local, "next_tokens", run_out_of_memory)
        whole = server.chat()
        streamed = server.chat(stream=True)

    assert whole.status_code == 502
    assert "server_error" in streamed.text
    assert "[DONE]" not in streamed.text
    assert read_answer(server.chat()) == toy.HELP
    assert PAINT["content"] not in capsys.readouterr().err


def test_an_unexpected_error_is_a_500_that_logs_nothing_of_the_request(server, monkeypatch, capsys):
    def fail(*_):
        raise ValueError(PAINT["content"])

    monkeypatch.setattr(server.service.model, "answer", fail)

    reply = server.chat()

    assert reply.status_code == 500
    assert reply.json()["error"]["type"] == "server_error"
    assert PAINT["content"] not in reply.text + capsys.readouterr().err


def test_metrics_count_requests_and_tokens(server):
    usage = server.chat().json()["usage"]
    server.chat(n=2)

    assert server.metric('requests_total{status="200"}') == 1
    assert server.metric('requests_total{status="400"}') == 1
    assert server.metric("tokens_total") == usage["total_tokens"]
    assert server.metric("first_token_seconds_count") == 1


def test_metrics_hold_no_text_of_a_request_or_its_answer(server):
    assert "brush" in read_answer(server.chat(model="private name"))
    server.chat(n=2)

    metrics = server.get("/metrics").text

    for word in ("private", "brush", *PAINT["content"].split()):
        assert word not in metrics


def test_a_key_guards_the_model_but_not_the_probes(server, monkeypatch):
    monkeypatch.setenv("SURE_API_KEY", "right\n")

    for wrong in ("", "Bearer", "Bearer wrong", "Bearer é", "Basic right"):
        assert server.chat(headers={"Authorization": wrong}).status_code == 401
    assert server.chat(headers={"Authorization": "Bearer right"}).status_code == 200
    assert server.get("/v1/models").status_code == 401
    assert server.get("/health").status_code == 200
    assert server.get("/metrics").status_code == 200


@pytest.mark.parametrize("host", ["0.0.0.0", ""])
def test_off_loopback_it_needs_a_key_or_a_gateway(host, monkeypatch):
    monkeypatch.setattr(socket, "create_server", lambda *_, **__: "listening")

    monkeypatch.setenv("SURE_API_KEY", " ")
    with pytest.raises(InputError, match="SURE_API_KEY"):
        listener.listen(host, 0, trust_gateway=False)
    assert listener.listen(host, 0, trust_gateway=True) == "listening"

    monkeypatch.setenv("SURE_API_KEY", "right")
    assert listener.listen(host, 0, trust_gateway=False) == "listening"


def test_a_withdrawn_version_answers_nobody(server):
    assert read_answer(server.chat()) == toy.HELP

    server.service.withdrawn = True

    assert server.chat().status_code == 503
    assert server.get("/health").status_code == 503
