"""A stand-in for a team's own vLLM, on plain transformers. It sends the trace, as vLLM does."""

import json
import threading
from pathlib import Path
from types import SimpleNamespace

from sure_pipeline.method import trace
from tests.support.servers import LoopbackServer
from tests.support.vllm_stand_in import Engine

JSON = {"Content-Type": "application/json"}


class UpstreamServer(LoopbackServer):
    """Serves the full model in a folder, greedily.

    Attributes:
        requests: The body of each chat request so far.
        names: The models that it lists.
        parses_reasoning: Whether it moves a trace to its own field. As with vLLM's parser `olmo3`, one that is cut off
            stays in the content, without its tag.
        status: If set, the status with which it fails every request.
        max_tokens: If set, it replaces each request's own limit.
    """

    def __init__(self, folder):
        super().__init__(self._respond)
        self.requests = []
        self.names = ["theirs"]
        self.parses_reasoning = False
        self.status = None
        self.max_tokens = None
        self._lock = threading.Lock()
        self.load(folder)

    def load(self, folder):
        args = SimpleNamespace(
            model=Path(folder),
            served_model_name=["theirs"],
            lora_modules=[],
            mm_processor_kwargs={},
            chat_template=None,
            max_model_len=10**6,
        )
        self._engine = Engine(args)

    def _respond(self, path, body):
        if self.status:
            return self.status, JSON, b"{}"
        if path.endswith("/models"):
            return 200, JSON, json.dumps({"data": [{"id": name} for name in self.names]}).encode()
        request = json.loads(body)
        if self.max_tokens:
            request["max_tokens"] = self.max_tokens
        with self._lock:
            self.requests.append(request)
            reply = self._engine.complete(request)
        [choice] = reply["choices"]
        if self.parses_reasoning:
            reasoning, closing_tag, answer = choice["message"]["content"].partition(trace.CLOSE)
            reasoning = reasoning.replace(trace.OPEN, "")
            choice["message"] = {"reasoning": reasoning, "content": answer} if closing_tag else {"content": reasoning}
        if request.get("stream"):
            return 200, {"Content-Type": "text/event-stream"}, _write_events(choice, reply["usage"]).encode()
        return 200, JSON, json.dumps(reply).encode()


def _write_events(choice, usage):
    chunks = []
    for field, text in choice["message"].items():
        for start in range(0, len(text), 3):
            chunks.append({"choices": [{"delta": {field: text[start : start + 3]}}]})
    chunks.append({"choices": [{"delta": {}, "finish_reason": choice["finish_reason"]}]})
    chunks.append({"choices": [], "usage": usage})
    return "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks) + "data: [DONE]\n\n"
