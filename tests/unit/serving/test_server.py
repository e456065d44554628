"""The real server and engine on the tiny model, in this process."""

import base64
import contextlib
import io
import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import openai
import pytest
import requests
import torch
from PIL import Image

from sure_pipeline.config import GenerateConfig
from sure_pipeline.core.errors import InputError
from sure_pipeline.inference import local
from sure_pipeline.inference.completions import complete
from sure_pipeline.models.pins import Checkpoint
from sure_pipeline.serving import chat_requests, listener
from sure_pipeline.serving.app import MAX_REQUEST_BYTES, server_for
from sure_pipeline.serving.deployment import Caps, Deployment
from sure_pipeline.serving.service import Service
from tests.support import toy
from tests.support.services import eventually
from tests.unit.inference.test_batching import PROMPTS

PAINT = {"role": "user", "content": toy.request("paint", 1)}
TOOLS = [{"type": "function", "function": {"name": "clock", "parameters": {"type": "object", "properties": {}}}}]


@contextlib.contextmanager
def running(pin, caps=(), max_queue=16, adapter=None, **settings):
    settings = GenerateConfig(**{"max_new_tokens": 64, "batch_size": 4, "precision": "fp32"} | settings)
    service = Service(Deployment("sure-1", Checkpoint(pin, adapter), settings, Caps(*caps)))
    server = server_for(service, max_queue)
    with listener.listen("127.0.0.1", 0, trust_gateway=False) as port:
        address = port.getsockname()
        url = "http://{}:{}".format(*address)
        (thread := threading.Thread(target=server.run, args=[[port]])).start()

        def post(*messages, headers=None, **more):
            body = {"messages": messages or [PAINT]} | more
            return requests.post(f"{url}/v1/chat/completions", json=body, headers=headers, timeout=60)

        def metric(name):
            lines = requests.get(f"{url}/metrics").text.splitlines()
            return sum(float(line.split()[-1]) for line in lines if line.startswith(f"sure_serve_{name}"))

        try:
            yield SimpleNamespace(url=url, address=address, post=post, metric=metric, service=service)
        finally:
            server.should_exit = True
            thread.join()
            service.deployment.close()


@pytest.fixture
def server(tiny_pin):
    with running(tiny_pin) as server:
        yield server


@pytest.fixture
def steps(monkeypatch, encoder):
    """The model never ends its answer, and takes a step only when the test allows one."""
    words = encoder.tokenizer.encode(toy.nonsense(0, 200), add_special_tokens=False)
    steps = SimpleNamespace(allowed=threading.Semaphore(0), rows=[])

    def next_tokens(logits, *_):
        steps.rows.append(len(logits))
        assert steps.allowed.acquire(timeout=60)
        return torch.full((len(logits), 1), words[len(steps.rows) % len(words)])

    monkeypatch.setattr(local, "next_tokens", next_tokens)
    return steps


def content(reply):
    assert reply.status_code == 200, reply.text
    return reply.json()["choices"][0]["message"]["content"]


def pictured(data, count=1):
    image = {"type": "image_url", "image_url": {"url": data}}
    return {"role": "user", "content": [*[image] * count, {"type": "text", "text": PAINT["content"]}]}


def data_url(image):
    image.save(file := io.BytesIO(), "PNG")
    return f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"


def test_clients_that_share_a_batch_get_what_the_gate_gets(server, tiny_pin):
    def ask(prompt):
        [turn] = prompt
        parts = [
            {"type": "text", "text": part}
            if isinstance(part, str)
            else {"type": "image_url", "image_url": {"url": f"data:;base64,{base64.b64encode(part.read()).decode()}"}}
            for part in turn.parts
        ]
        return content(server.post({"role": "user", "content": parts}))

    with ThreadPoolExecutor(8) as clients:
        served = list(clients.map(ask, PROMPTS))
    gated = complete(local.LocalModel(Checkpoint(tiny_pin), 1, "fp32"), PROMPTS, 64, "test")
    assert served == [each.text for each in gated] and len(set(served)) > 1


@pytest.mark.parametrize(
    ("gated", "caps", "asked", "used"),
    [
        ({}, (), {"temperature": 1.5, "top_p": 1}, "temperature=0, top_p=1"),
        ({"temperature": 0.7, "top_p": 0.9}, (), {"temperature": 2, "top_p": 1}, "temperature=0.7, top_p=0.9"),
        ({"temperature": 0.7, "top_p": 0.9}, (), {"temperature": 0.2, "top_p": 0.5}, "temperature=0.2, top_p=0.5"),
        ({"temperature": 0.7, "top_p": 0.9}, (1.0, 0.95), {"temperature": 2, "top_p": 1}, "temperature=1, top_p=0.95"),
        ({}, (2.0,), {}, "temperature=0, top_p=1"),
    ],
)
def test_sampling_is_capped_at_what_was_gated_and_the_header_says_so(tiny_pin, gated, caps, asked, used):
    with running(tiny_pin, caps, **gated) as server:
        assert {server.post(stream=each, **asked).headers["x-sure-sampling"] for each in (False, True)} == {used}


def test_only_an_operator_lets_a_client_draw_other_answers(server, tiny_pin):
    def drawn(server, **more):
        unsure = {"role": "user", "content": "zzzz"}
        return {content(server.post(unsure, temperature=2, seed=seed, max_tokens=8, **more)) for seed in range(8)}

    with running(tiny_pin, [2.0]) as wide:
        assert len(drawn(wide)) > 1 == len(drawn(server))
        assert drawn(wide, top_k=1) == drawn(server)


def test_the_openai_client_gets_usage_and_text_when_it_offers_tools(server, encoder):
    chat = openai.OpenAI(base_url=f"{server.url}/v1", api_key="none", max_retries=0).chat.completions
    whole = chat.create(model="any", messages=[PAINT], tools=TOOLS, tool_choice="auto", presence_penalty=0)
    prompt = len(encoder.encode(toy.row(PAINT["content"]).prompt).ids)
    answer = len(encoder.tokenizer.encode(f" {toy.HELP}", add_special_tokens=False)) + 1
    assert whole.choices[0].message.content == toy.HELP
    assert (whole.usage.prompt_tokens, whole.usage.completion_tokens) == (prompt, answer)
    *chunks, last = chat.create(model="any", messages=[PAINT], stream=True, stream_options={"include_usage": True})
    assert "".join(each.choices[0].delta.content for each in chunks) == toy.HELP
    assert (last.choices, last.usage) == ([], whole.usage)
    for choice in ("required", {"type": "function", "function": {"name": "clock"}}):
        with pytest.raises(openai.BadRequestError, match="calls no tools"):
            chat.create(model="any", messages=[PAINT], tools=TOOLS, tool_choice=choice)


def test_an_empty_answer_in_the_history_and_loose_base64_read_as_the_clean_forms(server):
    def seen(*messages):
        reply = server.post(*messages)
        return content(reply), reply.json()["usage"]

    assert seen(PAINT, {"role": "assistant", "content": None}, PAINT) == seen(
        PAINT, {"role": "assistant", "content": ""}, PAINT
    )
    head, _, data = data_url(toy.noise(1)).partition(",")
    wrapped = "\r\n".join(data[start : start + 76] for start in range(0, len(data), 76))
    for loose in (wrapped, data.rstrip("="), data.replace("+", "-").replace("/", "_")):
        assert seen(pictured(f"{head},{loose}")) == seen(pictured(f"{head},{data}"))
    assert server.post(pictured(f"{head},{data[:-400]}")).status_code == 400


def test_a_request_past_a_limit_is_refused_before_it_reaches_the_model(server, monkeypatch):
    small = data_url(toy.noise(1))
    assert content(server.post(pictured(small, 2))) == toy.HELP
    monkeypatch.setattr(local, "next_tokens", None)
    for messages, status, cause in (
        ([{"role": "user", "content": "a" * (chat_requests.MAX_CHARACTERS + 1)}], 400, "100,000 characters"),
        ([{"role": "user", "content": "bcdf " * 15_000}], 400, "context_length_exceeded"),
        ([{"role": "user", "content": "a" * MAX_REQUEST_BYTES}], 413, "bytes"),
        ([PAINT] * (chat_requests.MAX_MESSAGES + 1), 400, "1000"),
        ([pictured(small, chat_requests.MAX_IMAGES + 1)], 400, "16 images"),
        ([pictured(data_url(Image.new("1", (11_000, 10_900))))], 400, "pixels"),
        ([pictured(data_url(Image.new("1", (4500, 4500))), 3)], 400, "pixels"),
    ):
        reply = server.post(*messages)
        assert reply.status_code == status and cause in reply.text, reply.text


def test_a_full_queue_answers_429_while_health_and_metrics_answer(tiny_pin, steps):
    with running(tiny_pin, max_queue=44) as server, ThreadPoolExecutor(48) as clients:
        replies = [clients.submit(server.post, max_tokens=3, seed=0) for _ in range(48)]
        eventually(lambda: server.metric("requests_in_flight") == 48)
        refused = server.post()
        assert (refused.status_code, refused.headers["retry-after"]) == (429, "1")
        assert requests.get(f"{server.url}/health", timeout=30).status_code == 200
        steps.allowed.release(1000)
        assert {each.result().status_code for each in replies} == {200} and max(steps.rows) == 4
        assert server.post(max_tokens=3).status_code == 200


@pytest.mark.parametrize("stream", [False, True])
def test_a_client_that_hangs_up_stops_the_work(server, steps, stream):
    body = json.dumps({"messages": [PAINT], "stream": stream})
    with socket.create_connection(server.address) as client:
        client.sendall(f"POST /v1/chat/completions HTTP/1.1\r\nHost: a\r\nContent-Length: {len(body)}\r\n\r\n".encode())
        client.sendall(body.encode())
        eventually(lambda: steps.rows)
    # Each look at the metrics allows one more step, of the 64 that the answer would take.
    eventually(lambda: steps.allowed.release() or server.metric("requests_in_flight") == 0)
    assert len(steps.rows) < 32 and server.metric('requests_total{status="499"}') == 1


def test_a_batch_that_fails_is_an_error_and_the_next_is_served(server, monkeypatch, capsys):
    def fail(*_):
        raise MemoryError(PAINT["content"])

    with monkeypatch.context() as patch:
        patch.setattr(local, "next_tokens", fail)
        assert server.post().status_code == 502
        streamed = server.post(stream=True).text
        assert "server_error" in streamed and "[DONE]" not in streamed
    assert content(server.post()) == toy.HELP and PAINT["content"] not in capsys.readouterr().err


def test_metrics_count_requests_and_hold_none_of_their_text(server):
    usage = server.post(model="private name").json()["usage"]
    server.post(n=2)
    assert [server.metric(f'requests_total{{status="{status}"}}') for status in (200, 400)] == [1, 1]
    assert (server.metric("tokens_total"), server.metric("first_token_seconds_count")) == (usage["total_tokens"], 1)
    shown = requests.get(f"{server.url}/metrics").text
    assert not any(word in shown for word in ("private", "brush", *PAINT["content"].split()))


def test_a_key_guards_the_model_but_not_the_probes(server, monkeypatch):
    monkeypatch.setenv("SURE_API_KEY", "right\n")
    given = ("", "Bearer", "Bearer wrong", "Bearer é", "Basic right", "Bearer right")
    assert [server.post(headers={"Authorization": each}).status_code for each in given] == [401] * 5 + [200]
    statuses = [requests.get(server.url + path).status_code for path in ("/v1/models", "/health", "/metrics")]
    assert statuses == [401, 200, 200]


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
    assert content(server.post()) == toy.HELP
    server.service.withdrawn = True
    assert server.post().status_code == requests.get(f"{server.url}/health").status_code == 503
