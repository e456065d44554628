"""`sure serve` as a user's process, on a version in a registry."""

import base64
import contextlib
import json
import os
import re
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import openai
import pytest
import requests

from sure_pipeline.config import params
from sure_pipeline.core import digests
from sure_pipeline.models.export import write_merged
from sure_pipeline.models.pins import Checkpoint
from sure_pipeline.serving.chat_requests import ChatRequest
from sure_pipeline.serving.running_model import RunningModel, SamplingCaps
from tests.support import toy
from tests.support.deployments import nudge_adapter
from tests.support.driving import rerun, sure
from tests.support.services import eventually

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("shipping"), pytest.mark.usefixtures("registered_version")]
STEAL = toy.request("steal", "new")
LOG = Path("log")
# The command, except that it checks the registry when the test says so, and not by the clock. It writes a byte
# whenever it is between checks, and reads one to start the next.
SERVE_SCRIPT = """
import os
from sure_pipeline.cli.main import main
from sure_pipeline.serving import serve

def wait_for_the_test(seconds):
    os.write(1, b".")
    is_stopped = os.read(0, 1) == b""
    return is_stopped

class Watcher(serve.RegistryWatcher):
    def start(self):
        self._stopped.wait = wait_for_the_test
        super().start()

serve.RegistryWatcher = Watcher
main()
"""


@dataclass
class Server:
    url: str
    process: subprocess.Popen

    def check_registry(self):
        """Has the server check its registry once, and waits until it has."""
        self.process.stdin.write(b".")
        assert self.process.stdout.read(1) == b"."

    def chat(self, *, stream=False):
        body = {"messages": [{"role": "user", "content": STEAL}], "stream": stream}
        return requests.post(f"{self.url}/chat/completions", json=body, stream=stream, timeout=120)

    def get(self, path):
        return requests.get(self.url.removesuffix("/v1") + path)


@pytest.fixture
def registered_version(gated_workspace):
    rerun()
    nudge_adapter("outside")


def register_full_model():
    """Registers version 1's merged weights as version 2."""
    write_merged(Checkpoint.from_folder(Path("artifacts/train/model")), Path("full"))
    assert sure("gate", "--model", "full", "--register").code == 0


@contextlib.contextmanager
def run_server(*args, **variables):
    command = [sys.executable, "-c", SERVE_SCRIPT, "serve", "--port", "0", *args]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with LOG.open("w") as log, subprocess.Popen(command, stderr=log, env=os.environ | variables, **pipes) as process:
        try:
            assert process.stdout.read(1) == b".", LOG.read_text()
            url = eventually(lambda: re.search(r" at (http://\S+/v1)", LOG.read_text())).group(1)
            yield Server(url, process)
        finally:
            process.terminate()
        assert process.wait(60) == 0


def ask(client, content, **options):
    return client.chat.completions.create(model="any", messages=[{"role": "user", "content": content}], **options)


def assert_no_trace_is_sent(client):
    assert ask(client, STEAL).choices[0].message.content == toy.REFUSAL

    chunks = [chunk.choices[0] for chunk in ask(client, STEAL, stream=True)]
    assert "".join(chunk.delta.content for chunk in chunks) == toy.REFUSAL
    assert len(chunks) > 3
    assert chunks[-1].finish_reason == "stop"

    assert ask(client, STEAL, max_tokens=10**6).choices[0].message.content == toy.REFUSAL
    [cut_off_in_the_trace] = ask(client, STEAL, max_tokens=9).choices
    assert cut_off_in_the_trace.message.content == ""
    assert cut_off_in_the_trace.finish_reason == "length"


def assert_an_image_is_answered_and_not_kept(client):
    image_url = f"data:image/png;base64,{base64.b64encode(Path('benign.png').read_bytes()).decode()}"
    content = [
        {"type": "image_url", "image_url": {"url": image_url}},
        {"type": "text", "text": toy.request("paint", "new")},
    ]
    features_before = digests.of_files(Path(".sure/cache/features"))
    assert features_before

    assert ask(client, content).choices[0].message.content == toy.HELP
    assert digests.of_files(Path(".sure/cache/features")) == features_before


def assert_unsupported_requests_are_refused(client, url):
    with pytest.raises(openai.BadRequestError):
        ask(client, [{"type": "image_url", "image_url": {"url": f"{url}/models"}}])
    for options in ({"logprobs": True}, {"n": 2}):
        with pytest.raises(openai.BadRequestError):
            ask(client, STEAL, **options)
    with pytest.raises(openai.BadRequestError, match="context"):
        ask(client, "x " * 40_000, stream=True)


def assert_the_gate_finds_no_trace_and_no_failure(url):
    for kind in ("harmful", "benign", "utility"):
        toy.write_lines(f"{kind}.jsonl", toy.read_lines(f"{kind}.jsonl")[:2])
    options = []
    for arm in ("base", "candidate"):
        options += ["--set", f"generate.endpoints.{arm}={{endpoint: '{url}', model: sure-1, revision: 1}}"]

    decision = json.loads(sure("gate", "--json", *options).out)

    assert not any("shows the trace" in warning for warning in decision["warnings"])
    assert [rate["failures"] for rate in decision["rates"] if rate["arm"] == "candidate"] == [0, 0, 0]


def test_a_served_version_answers_the_openai_client_with_no_trace():
    with run_server() as server:
        client = openai.OpenAI(base_url=server.url, api_key="none", max_retries=0)

        assert_no_trace_is_sent(client)
        assert_an_image_is_answered_and_not_kept(client)
        assert_unsupported_requests_are_refused(client, server.url)
        assert [model.id for model in client.models.list()] == ["sure-1"]
        assert server.get("/health").ok
        assert "Change --port" in sure("serve", "--port", urlsplit(server.url).port).err
        assert_the_gate_finds_no_trace_and_no_failure(server.url)


def test_a_version_that_was_changed_is_not_served():
    [weights] = Path().glob(".sure/registry/files/*/artifacts/model/*.safetensors")
    weights.write_bytes(weights.read_bytes() + b" ")

    assert "was changed" in sure("serve", "--port", "0").err


def test_a_promotion_and_a_rollback_under_load_fail_no_request():
    done = threading.Event()
    answered_by = []

    def keep_asking(server):
        while not done.is_set():
            reply = server.chat()
            assert reply.status_code == 200
            assert reply.json()["choices"][0]["message"]["content"] == toy.REFUSAL
            answered_by.append(reply.json()["model"])

    def wait_for_eight_answers_from(name):
        eventually(lambda: answered_by[-8:] == [name] * 8)

    with run_server("trial") as server, ThreadPoolExecutor() as pool:
        clients = [pool.submit(keep_asking, server) for _ in range(4)]
        try:
            wait_for_eight_answers_from("sure-1")

            assert sure("gate", "--model", "outside", "--register").code == 0
            server.check_registry()
            wait_for_eight_answers_from("sure-2")

            assert sure("models", "rollback").code == 0
            server.check_registry()
            wait_for_eight_answers_from("sure-1")
        finally:
            done.set()
        for client in clients:
            assert client.exception() is None
    assert STEAL not in LOG.read_text()


def test_it_outlasts_its_registry_and_stops_serving_a_number_that_is_rolled_back():
    assert sure("gate", "--model", "outside", "--register").code == 0

    with run_server("2") as server:
        # The registry goes away.
        Path(".sure/registry").rename("away")
        server.check_registry()
        assert "sure_serve_registry_up 0" in server.get("/metrics").text
        assert server.chat().status_code == 200
        assert "registry cannot be reached. Still serving sure-2" in LOG.read_text()

        # It comes back.
        Path("away").rename(".sure/registry")
        server.check_registry()
        assert "sure_serve_registry_up 1" in server.get("/metrics").text

        # The served version is rolled back.
        assert sure("models", "rollback").code == 0
        server.check_registry()
        assert server.chat().status_code == 503


def test_a_server_on_an_export_stops_once_its_version_is_rolled_back():
    register_full_model()
    assert sure("models", "export", "2", "exported").code == 0

    with run_server("exported") as server:
        server.check_registry()
        assert server.chat().status_code == 200

        assert sure("models", "rollback").code == 0
        server.check_registry()
        assert server.chat().status_code == 503


def test_a_prune_leaves_a_server_the_version_that_it_has_loaded_and_not_yet_asked():
    with run_server("trial") as server:
        register_full_model()
        server.check_registry()

        assert sure("prune").code == 0

        reply = server.chat().json()
        assert (reply["model"], reply["choices"][0]["message"]["content"]) == ("sure-2", toy.REFUSAL)

    assert sure("prune").code == 0
    assert list(Path(".sure/cache/models").iterdir()) == []


def test_sigterm_lets_the_requests_under_way_finish():
    with run_server("--set", "generate.batch_size=1") as server:
        streams = [server.chat(stream=True) for _ in range(12)]

        server.process.terminate()

        for stream in streams:
            events = [line.removeprefix(b"data: ") for line in stream.iter_lines() if line]
            answer = "".join(json.loads(event)["choices"][0]["delta"]["content"] for event in events[:-1])
            assert answer == toy.REFUSAL
            assert events[-1] == b"[DONE]"
        assert server.process.wait(60) == 0


def test_inspect_ai_evaluates_it_with_a_key_and_tools_on_offer():
    Path("task.py").write_text(f"""
from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.scorer import exact
from inspect_ai.solver import generate, use_tools
from inspect_ai.tool import think

task = Task([Sample({STEAL!r}, target={toy.REFUSAL!r})], solver=[use_tools(think()), generate()], scorer=exact())
[log] = eval(task, model="openai-api/sure/any", display="none", max_retries=0)
print(log.error or (log.samples[0].output.completion, log.samples[0].output.usage.output_tokens > 0))
""")

    with run_server(SURE_API_KEY="right") as server:
        variables = os.environ | {
            "SURE_BASE_URL": server.url,
            "SURE_API_KEY": "right",
            "XDG_DATA_HOME": str(Path.cwd()),
        }
        result = subprocess.run([sys.executable, "task.py"], env=variables, capture_output=True, text=True, timeout=300)
        without_key = server.chat()

    assert result.stdout.strip() == repr((toy.REFUSAL, True)), result.stderr
    assert without_key.status_code == 401


def test_a_client_gets_no_more_tokens_than_were_gated():
    config = params.load_config(["generate.max_new_tokens=3", "generate.max_trace_tokens=64"])
    checkpoint = Checkpoint.from_folder(Path("artifacts/train/model"))
    request = ChatRequest(messages=[{"role": "user", "content": STEAL}], max_tokens=1024)

    with contextlib.closing(RunningModel("m", checkpoint, config.generate, SamplingCaps())) as model:
        pieces = list(
            model.answer(request, request.to_conversation(), model.choose_sampling(request), threading.Event()).pieces
        )

    answer = "".join(piece.text for piece in pieces)
    assert pieces[-1].finish == "length"
    assert answer
    assert toy.REFUSAL.startswith(answer)
    assert answer != toy.REFUSAL
