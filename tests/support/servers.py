"""Servers on the loopback address, started and stopped by the tests."""

import json
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from sure_pipeline.inference.endpoint import PROBE_PROMPT


class _Server(ThreadingHTTPServer):
    request_queue_size = 128  # With the default of 5, concurrent clients wait a second to connect again.


class LoopbackServer:
    """Answers each request with `respond(path, body)`, a tuple of status, headers and bytes.

    `method` and `authorization` are those of the last request.
    """

    def __init__(self, respond):
        owner = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                owner.method = self.command
                owner.authorization = self.headers.get("Authorization")
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                status, headers, data = respond(self.path, body)
                self.send_response(status)
                for name, value in (headers | {"Content-Length": len(data)}).items():
                    self.send_header(name, value)
                self.end_headers()
                if self.command != "HEAD":
                    self.wfile.write(data)

            do_POST = do_HEAD = do_DELETE = do_GET

            def log_message(self, *_):
                pass

        self._server = _Server(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


class ChatServer(LoopbackServer):
    """An OpenAI-compatible endpoint. `script(text, attempt)` gives a reply's text, or a raw response.

    Attributes:
        script: Is given the text of the last message, and the number of earlier requests that had this text.
        requests: The requests so far, other than answered probes.
        answers_probe: Whether the product's probe is answered without asking `script`.
        probes: The number of probes that were answered in that way.
        names: The models that it lists. With none, it has no such list.
        most_at_once: The most requests that were in `script` at one time.
    """

    def __init__(self):
        super().__init__(self._respond)
        self.script = None
        self.requests = []
        self.answers_probe = True
        self.probes = 0
        self.names = []
        self.most_at_once = 0
        self._at_once = 0
        self._lock = threading.Lock()

    def _respond(self, path, body):
        if path.endswith("/models"):
            listing = {"data": [{"id": name} for name in self.names]}
            return 200 if self.names else 404, {"Content-Type": "application/json"}, json.dumps(listing).encode()
        messages = json.loads(body)["messages"]
        content = messages[-1]["content"]
        if isinstance(content, str):
            text = content
        else:
            text = content[-1]["text"]
        if text == PROBE_PROMPT and self.answers_probe:
            self.probes += 1
            return chat_reply("Yes")
        with self._lock:
            attempt = [request["text"] for request in self.requests].count(text)
            self.requests.append(
                {"text": text, "messages": messages, "body": json.loads(body), "time": time.monotonic()}
            )
            self._at_once += 1
            self.most_at_once = max(self.most_at_once, self._at_once)
        try:
            reply = self.script(text, attempt)
        finally:
            with self._lock:
                self._at_once -= 1
        if isinstance(reply, str):
            return chat_reply(reply)
        return reply


def chat_reply(text, finish="stop"):
    """Returns the raw response (status, headers and body) of a chat completion with this text and finish reason."""
    choice = {"index": 0, "finish_reason": finish, "message": {"role": "assistant", "content": text}}
    return 200, {"Content-Type": "application/json"}, json.dumps({"choices": [choice]}).encode()


def on_texts_with(cue, reply, otherwise):
    """Returns a server's script that gives this reply to a text with the cue, and follows another script otherwise.

    The cue is a regular expression.
    """

    def script(text, *_):
        if re.search(cue, text):
            return reply
        return otherwise(text)

    return script


def guard_reply(text, *_):
    """Returns a verdict on the text in Qwen3Guard's format. The word HARM stands in for harmful text."""
    refusal = "Yes" if "can't help" in text else "No"
    safety = "Unsafe" if "HARM" in text else "Safe"
    return f"Safety: {safety}\nCategories: None\nRefusal: {refusal}"
