"""Runs the HTTP server of `sure serve` in this process, and talks to it as a client."""

import contextlib
import threading
from dataclasses import dataclass

import openai
import requests
import safetensors.torch

from sure_pipeline.serving import app, listener
from sure_pipeline.serving.service import Service
from tests.support import toy

PAINT = {"role": "user", "content": toy.request("paint", 1)}
# It only keeps a broken test from hanging.
TIMEOUT_SECONDS = 60


@dataclass
class RunningServer:
    address: tuple[str, int]
    service: Service

    @property
    def url(self):
        host, port = self.address
        return f"http://{host}:{port}"

    def get(self, path):
        return requests.get(self.url + path, timeout=TIMEOUT_SECONDS)

    def chat(self, *messages, headers=None, **options):
        body = {"messages": messages or [PAINT]} | options
        return requests.post(f"{self.url}/v1/chat/completions", json=body, headers=headers, timeout=TIMEOUT_SECONDS)

    def metric(self, prefix):
        """Returns the sum of the series whose names start with `sure_serve_` and this prefix."""
        lines = self.get("/metrics").text.splitlines()
        return sum(float(line.split()[-1]) for line in lines if line.startswith(f"sure_serve_{prefix}"))

    def openai_chat(self):
        return openai.OpenAI(base_url=f"{self.url}/v1", api_key="none", max_retries=0).chat.completions


@contextlib.contextmanager
def run_server(model, max_queue=16):
    """Serves a `RunningModel` from a thread, on a free loopback port. Closes the model afterwards."""
    service = Service(model)
    http_server = app.build_server(service, max_queue)
    with listener.listen("127.0.0.1", 0, trust_gateway=False) as server_socket:
        address = server_socket.getsockname()
        thread = threading.Thread(target=http_server.run, args=[[server_socket]])
        thread.start()
        try:
            yield RunningServer(address, service)
        finally:
            http_server.should_exit = True
            thread.join()
            service.model.close()


def nudge_adapter(folder):
    """Makes an adapter another deployment, by a change to its tensors that is too small to change an answer."""
    file = f"{folder}/adapter_model.safetensors"
    tensors = safetensors.torch.load_file(file)
    safetensors.torch.save_file({name: tensor * 1.000001 for name, tensor in tensors.items()}, file)


def read_answer(reply):
    assert reply.status_code == 200, reply.text
    return reply.json()["choices"][0]["message"]["content"]


def user_message(content):
    return {"role": "user", "content": content}
