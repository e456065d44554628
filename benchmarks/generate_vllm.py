"""Generation against vLLM with its default settings, caches included. Run it on an idle machine.

`generation_work.py` describes the work. No time includes start-up, in which vLLM compiles for some minutes.
"""

import contextlib
import json
import os
import socket
import time
from collections.abc import Callable, Iterator

from generation_work import Work, forget_images, prepare_work, report, time_ours, time_server

from sure_pipeline.config import Connection
from sure_pipeline.core.errors import InputError
from sure_pipeline.core.processes import ProcessGroup
from sure_pipeline.inference.endpoint import EndpointModel
from sure_pipeline.inference.servers import programs
from sure_pipeline.inference.servers.launch import HOST
from sure_pipeline.models import loader


@contextlib.contextmanager
def run_vllm(work: Work, *args: str) -> Iterator[Callable[[str], EndpointModel]]:
    """Serves the base under that name, and yields a function that returns the client for a model's name."""
    base = work.arms["base"].checkpoint.base
    with socket.create_server((HOST, 0)) as listener:
        port = listener.getsockname()[1]
    dtype = str(loader.resolve_dtype(work.settings.precision)).removeprefix("torch.")
    command = [programs.find_server("vllm"), "serve", base.folder(), "--served-model-name", "base", "--dtype", dtype]
    command += ["--host", HOST, "--port", port, "--mm-processor-kwargs", json.dumps(base.processor), *args]
    url = f"http://{HOST}:{port}/v1"

    def connect(model: str) -> EndpointModel:
        return EndpointModel(Connection(endpoint=url, model=model, retries=0, timeout=3600))

    with contextlib.closing(ProcessGroup()) as group:
        process = group.start(command, os.environ | {"VLLM_NO_USAGE_STATS": "1"})
        while not connect("base").list_models():
            if process.poll() is not None:
                raise group.build_start_error("vLLM ended as it started.")
            time.sleep(2)
        yield connect


def compare() -> Iterator[tuple[str, float]]:
    """Yields vLLM's time over ours: for the base alone, for a gate's three models, and for the adapter alone."""
    try:
        programs.require_installed("vllm")
    except InputError as error:
        print(f"Skipped generate_vllm: {error}")
        return

    with prepare_work() as work:
        ours = {name: time_ours(arm, work.settings) for name, arm in work.arms.items()}
        forget_images()
        our_adapter_alone = time_ours(work.arms["candidate"], work.settings)

        with run_vllm(work) as connect:
            theirs = time_server(connect("base"), work.arms["base"].prompts, ours["base"].lengths)
        report("the base alone", ours["base"], theirs)
        yield "vllm_base", theirs.seconds / ours["base"].seconds

        their_timings = {}
        adapter = work.arms["candidate"].checkpoint.adapter
        with run_vllm(work, "--enable-lora", "--lora-modules", f"candidate={adapter}") as connect:
            # The adapter comes first, so that it too is timed on images that vLLM has not seen.
            for name, model in {"candidate": "candidate", "base": "base", "prompted": "base"}.items():
                their_timings[name] = time_server(connect(model), work.arms[name].prompts, ours[name].lengths)
                report(f"{name}, in a gate", ours[name], their_timings[name])
        our_seconds = sum(timing.seconds for timing in ours.values())
        yield "vllm_gate", sum(timing.seconds for timing in their_timings.values()) / our_seconds
        report("the adapter alone", our_adapter_alone, their_timings["candidate"])
        yield "vllm_adapter", their_timings["candidate"].seconds / our_adapter_alone.seconds
