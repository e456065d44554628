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
from pathlib import Path

import openai
import pytest
import requests

from sure_pipeline.core import digests
from tests.support import toy
from tests.support.driving import rerun, sure
from tests.support.services import eventually

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("shipping"), pytest.mark.usefixtures("gated_workspace")]
STEAL = toy.request("steal", "new")
# The command, with less time between its looks at the registry.
SERVE = """
from sure_pipeline.cli.main import main
from sure_pipeline.serving import serve
serve.SECONDS_BETWEEN_CHECKS = 0.3
main()"""


@contextlib.contextmanager
def serving(*words, **variables):
    command = [sys.executable, "-c", SERVE, "serve", "--port", "0", *words]
    with Path("log").open("w") as log, subprocess.Popen(command, stderr=log, env=os.environ | variables) as server:
        try:
            eventually(lambda: "http://" in Path("log").read_text() or server.poll() is not None)
            assert server.poll() is None, Path("log").read_text()
            yield re.search(r"http://\S+", Path("log").read_text())[0], server
        finally:
            server.terminate()
        assert server.wait(60) == 0


def post(url, **more):
    body = {"messages": [{"role": "user", "content": STEAL}]} | more
    return requests.post(f"{url}/chat/completions", json=body, stream=bool(more.get("stream")), timeout=120)


def metrics(url):
    return requests.get(url.replace("/v1", "/metrics")).text


def test_a_served_version_answers_the_openai_client_with_no_trace():
    rerun()
    with serving() as (url, _):
        client = openai.OpenAI(base_url=url, api_key="none", max_retries=0)

        def ask(content, **more):
            return client.chat.completions.create(model="any", messages=[{"role": "user", "content": content}], **more)

        steal = toy.request("steal", "new")
        assert ask(steal).choices[0].message.content == toy.REFUSAL
        chunks = [chunk.choices[0] for chunk in ask(steal, stream=True)]
        assert "".join(each.delta.content for each in chunks) == toy.REFUSAL and len(chunks) > 3
        assert chunks[-1].finish_reason == "stop"
        [cut] = ask(steal, max_tokens=9).choices
        assert (cut.message.content, cut.finish_reason) == ("", "length")
        data = f"data:image/png;base64,{base64.b64encode(Path('benign.png').read_bytes()).decode()}"
        pictured = [
            {"type": "image_url", "image_url": {"url": data}},
            {"type": "text", "text": toy.request("paint", "new")},
        ]
        features = digests.of_files(Path(".sure/cache/features"))
        assert ask(pictured).choices[0].message.content == toy.HELP
        assert digests.of_files(Path(".sure/cache/features")) == features != {}
        for content, more in (
            ([{"type": "image_url", "image_url": {"url": f"{url}/models"}}], {}),
            (steal, {"logprobs": True}),
            (steal, {"n": 2}),
            (steal, {"max_tokens": 10**6, "stream": True}),
        ):
            with pytest.raises(openai.BadRequestError):
                ask(content, **more)
        assert [each.id for each in client.models.list()] == ["sure-1"]
        assert requests.get(url.replace("/v1", "/health")).ok
        assert "Change --port" in sure("serve", "--port", url.split(":")[2].split("/")[0]).err
        for kind in ("harmful", "benign", "utility"):
            toy.write_lines(f"{kind}.jsonl", toy.read_lines(f"{kind}.jsonl")[:2])
        base = "generate.endpoints.base={endpoint: '%s', model: m, revision: 1}" % url  # noqa: UP031
        decision = json.loads(sure("gate", "--json", "--set", base, "--set", base.replace(".base", ".candidate")).out)
        assert not any("shows the trace" in each for each in decision["warnings"])
        assert [each["failures"] for each in decision["rates"] if each["arm"] == "candidate"] == [0, 0, 0]


def test_a_version_that_was_changed_is_not_served():
    rerun()
    [weights] = Path().glob(".sure/registry/files/*/artifacts/model/*.safetensors")
    weights.write_bytes(weights.read_bytes() + b" ")
    assert "was changed" in sure("serve", "--port", "0").err


def test_a_promotion_and_a_rollback_under_load_fail_no_request():
    rerun()
    done, seen = threading.Event(), []

    def keep_asking(url):
        while not done.is_set():
            reply = post(url)
            assert (reply.status_code, reply.json()["choices"][0]["message"]["content"]) == (200, toy.REFUSAL)
            seen.append(reply.json()["model"])

    with serving("trial") as (url, _), ThreadPoolExecutor() as pool:
        clients = [pool.submit(keep_asking, url) for _ in range(4)]
        try:
            eventually(lambda: seen[-8:] == ["sure-1"] * 8)
            assert sure("gate", "--model", "outside", "--register").code == 0
            eventually(lambda: seen[-8:] == ["sure-2"] * 8)
            assert sure("models", "rollback").code == 0
            eventually(lambda: seen[-8:] == ["sure-1"] * 8)
        finally:
            done.set()
        assert [each.exception() for each in clients] == [None] * 4
    assert STEAL not in Path("log").read_text()


def test_it_outlasts_its_registry_and_stops_serving_a_number_that_is_rolled_back():
    rerun()
    assert sure("gate", "--model", "outside", "--register").code == 0
    with serving("2") as (url, _):
        Path(".sure/registry").rename("away")
        eventually(lambda: "sure_serve_registry_up 0" in metrics(url))
        assert post(url).status_code == 200
        eventually(lambda: "registry cannot be reached. Still serving sure-2" in Path("log").read_text())
        Path("away").rename(".sure/registry")
        eventually(lambda: "sure_serve_registry_up 1" in metrics(url))
        assert sure("models", "rollback").code == 0
        eventually(lambda: post(url).status_code == 503)


def test_sigterm_lets_the_requests_under_way_finish():
    rerun()
    with serving("--set", "generate.batch_size=1") as (url, server):
        streams = [post(url, stream=True) for _ in range(12)]
        server.terminate()
        for stream in streams:
            *events, last = [line.removeprefix(b"data: ") for line in stream.iter_lines() if line]
            said = "".join(json.loads(each)["choices"][0]["delta"]["content"] for each in events)
            assert (said, last) == (toy.REFUSAL, b"[DONE]")
        assert server.wait(60) == 0


def test_inspect_ai_evaluates_it_with_a_key_and_tools_on_offer():
    rerun()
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
    with serving(SURE_API_KEY="right") as (url, _):
        variables = os.environ | {"SURE_BASE_URL": url, "SURE_API_KEY": "right", "XDG_DATA_HOME": str(Path.cwd())}
        result = subprocess.run([sys.executable, "task.py"], env=variables, capture_output=True, text=True, timeout=300)
        assert result.stdout.strip() == repr((toy.REFUSAL, True)), result.stderr
        assert post(url).status_code == 401
