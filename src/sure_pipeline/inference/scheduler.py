"""Continuous batching for a server: requests from many threads join one batch, which a single thread decodes."""

import contextlib
import queue
import threading
from collections.abc import Iterator
from typing import NamedTuple

from sure_pipeline.core.progress import say
from sure_pipeline.core.records import Conversation, Finish
from sure_pipeline.inference.batching import Batch, Generation
from sure_pipeline.inference.completions import Piece, Sampling, Stream
from sure_pipeline.inference.local import LocalModel


class _Request(NamedTuple):
    row: Generation
    cancelled: threading.Event
    outbox: queue.SimpleQueue[Finish | None]
    """Gets one entry for each token. The last entry says how the row ended."""


class Scheduler:
    def __init__(self, model: LocalModel, batch_size: int) -> None:
        self._model, self._batch_size, self._weights = model, batch_size, model.load()
        assert model.stops  # Read while the model is loaded.
        self._inbox: queue.SimpleQueue[_Request | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    @property
    def is_up(self) -> bool:
        return self._thread.is_alive()

    def stream(self, prompt: Conversation, limit: int, sampling: Sampling, cancelled: threading.Event) -> Stream:
        """The row keeps its place in the batch until it ends, or until `cancelled` is set."""
        request = _Request(self._model.generation(prompt, limit, sampling), cancelled, queue.SimpleQueue())
        self._inbox.put(request)
        return Stream(len(request.row.prompt.ids), self._pieces(request))

    def close(self) -> None:
        """Call it only once no request is under way."""
        self._inbox.put(None)
        self._thread.join()
        del self._weights
        self._model.close()

    def _pieces(self, request: _Request) -> Iterator[Piece]:
        given, count, finish = "", 0, None
        while not finish:
            finish, count = request.outbox.get(), count + 1
            text = self._model.decode(request.row.tokens[: count - 1 if finish == "stop" else count])
            text = text if finish else text.rstrip("\ufffd")  # A character may take several tokens.
            yield Piece(text[len(given) :], finish)
            given = text

    def _run(self) -> None:
        while first := self._inbox.get():
            requests = {first.row: first}
            try:
                self._work_off(requests)
            except Exception as error:  # Such as a lack of memory. Its message could quote a request.
                say(f"A batch of {len(requests)} requests failed ({type(error).__name__}).")
                for request in requests.values():
                    request.outbox.put("error")
            first = None  # Its images are not kept while the server is idle.

    def _work_off(self, requests: dict[Generation, _Request]) -> None:
        """Runs until the server is idle. The batch's KV cache is then freed."""
        batch = Batch(*self._weights, self._batch_size, self._model.pick)
        batch.waiting.extend(requests)
        while requests:
            with contextlib.suppress(queue.Empty):
                while request := self._inbox.get_nowait():
                    requests[request.row] = request
                    batch.waiting.append(request.row)
                self._inbox.put(None)
            dropped = [row for row, request in requests.items() if request.cancelled.is_set()]
            for row in dropped:
                row.finish = "error"
                with contextlib.suppress(ValueError):
                    batch.waiting.remove(row)
            for row in (*dropped, *batch.step()):
                (requests.pop(row) if row.finish else requests[row]).outbox.put(row.finish)
