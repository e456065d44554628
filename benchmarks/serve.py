"""`sure serve` under load, beside llama-server and `transformers serve`. Run it on an idle machine.

Run it in a workspace that has a registered version, such as the quickstart's. Each server holds that version's merged
weights, in the precision that was gated. The last line is JSON.
"""

import contextlib
import itertools
import json
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import requests

from sure_pipeline.config import Connection, params
from sure_pipeline.core import processes
from sure_pipeline.core.errors import InputError
from sure_pipeline.core.records import Conversation
from sure_pipeline.data.suites.reader import read_suites
from sure_pipeline.inference.completions import Sampling
from sure_pipeline.inference.endpoint import EndpointModel
from sure_pipeline.inference.servers import programs
from sure_pipeline.inference.servers.managed import build_managed_models
from sure_pipeline.serving.answers import remove_trace
from sure_pipeline.serving.export import export
from sure_pipeline.serving.gated import ServableModel
from sure_pipeline.serving.serve import find_servable_model

CLIENTS, TOKENS, DROPPED = 8, 96, 200
REQUESTS = {1: 8, CLIENTS: 32}
BIN = Path(sys.executable).parent


@contextlib.contextmanager
def started(*words: object) -> Iterator[tuple[str, psutil.Process]]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [*map(str, words), "--host", "127.0.0.1", "--port", str(port)]
    server = subprocess.Popen(command, env=os.environ | {"HF_HUB_OFFLINE": "1"}, stdout=subprocess.DEVNULL)
    try:
        while server.poll() is None:
            with contextlib.suppress(requests.ConnectionError):
                if requests.get(f"http://127.0.0.1:{port}/health").ok:
                    break
            time.sleep(0.5)
        else:
            sys.exit(f"{words[0]} did not start.")
        yield f"http://127.0.0.1:{port}/v1", psutil.Process(server.pid)
    finally:
        processes.stop([server], 20)


def under_load(model: EndpointModel, prompts: list[Conversation], *, shows_trace: bool) -> dict[str, float]:
    """A client asks again as soon as it has its answer. A server that shows the trace is timed to what follows."""

    def seconds_to_answer(prompt: Conversation) -> float:
        began, pieces = time.monotonic(), model.stream(prompt, TOKENS, Sampling())
        times = [time.monotonic() for piece in (remove_trace(pieces) if shows_trace else pieces) if piece.text]
        return min(times, default=time.monotonic()) - began

    list(model.respond(prompts[:1], TOKENS, Sampling()))  # It warms the server, and finds the keys that it rejects.
    figures = {}
    for clients, count in REQUESTS.items():
        began = time.monotonic()
        with ThreadPoolExecutor(clients) as pool:
            waits = list(pool.map(seconds_to_answer, itertools.islice(itertools.cycle(prompts), count)))
        figures[f"answers_per_minute_{clients}"] = round(60 * count / (time.monotonic() - began), 1)
        figures[f"first_token_seconds_{clients}"] = round(statistics.median(waits), 2)
    return figures


def memory_after_drops(url: str, server: psutil.Process, prompts: list[Conversation]) -> dict[str, float]:
    """Each client hangs up half a second after its stream has opened, while the model is reasoning."""

    def drop(prompt: Conversation) -> None:
        body = {"messages": [{"role": "user", "content": prompt[-1].text}], "stream": True}
        with requests.post(f"{url}/chat/completions", json=body, stream=True) as reply:
            reply.raise_for_status()
            time.sleep(0.5)

    def idle_megabytes() -> float:
        while "requests_in_flight 0" not in requests.get(url.replace("/v1", "/metrics")).text:
            time.sleep(0.1)
        return round(server.memory_info().rss / 1e6)

    before = idle_megabytes()
    with ThreadPoolExecutor(CLIENTS) as pool:
        list(pool.map(drop, itertools.islice(itertools.cycle(prompts), DROPPED)))
    return {"megabytes_before_drops": before, "megabytes_after_drops": idle_megabytes()}


def measure(folder: Path, found: ServableModel, prompts: list[Conversation]) -> Iterator[tuple[str, dict[str, float]]]:
    def at(url: str) -> EndpointModel:
        return EndpointModel(Connection(endpoint=url, model=str(folder), retries=0, timeout=600))

    with started(BIN / "sure", "serve", folder) as (url, server):
        yield "sure serve", under_load(at(url), prompts, shows_trace=False) | memory_after_drops(url, server, prompts)
    dtype = {"fp32": "float32", "bf16": "bfloat16"}[found.settings.precision]
    with started(BIN / "transformers", "serve", folder, "--dtype", dtype, "--log-level", "error") as (url, _):
        yield "transformers serve", under_load(at(url), prompts, shows_trace=True)
    try:
        programs.require_installed("llama.cpp")
    except InputError as error:
        print(f"Skipped llama-server: {error}")
        return
    [llama] = build_managed_models("llama.cpp", [found.checkpoint], CLIENTS, found.settings.precision)
    with contextlib.closing(llama):
        yield "llama-server", under_load(llama.start(prompts, TOKENS), prompts, shows_trace=True)


if __name__ == "__main__":
    config, figures = params.load_config(), {}
    typed = [row.prompt for row in read_suites(config.suites).items if len(row.prompt) == 1 and not row.pictures]
    with tempfile.TemporaryDirectory() as scratch:
        export(config, config.gate.alias, merged := Path(scratch, "model"), merge=True)
        for name, each in measure(merged, find_servable_model(config, str(merged), []), typed[:: len(typed) // 8][:8]):
            print(name, each, flush=True)
            figures[name] = each
    print(json.dumps(figures))
