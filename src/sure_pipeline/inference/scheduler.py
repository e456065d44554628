"""Batches the requests of `sure serve`, when it runs a model on transformers.

Requests from many threads join one continuous batch (`batching.py`), which a single thread decodes. Each request is a
*row* of that batch, and gets its answer back as a stream.
"""

import queue
import threading
from collections.abc import Iterator
from typing import NamedTuple

from sure_pipeline.core.progress import say
from sure_pipeline.core.records import Conversation, Finish
from sure_pipeline.inference.batching import Batch, Generation
from sure_pipeline.inference.completions import Piece, Sampling, Stream
from sure_pipeline.inference.local import LocalModel

# What a tokenizer decodes from a character whose bytes have not all been generated yet.
_INCOMPLETE_CHARACTER = "\ufffd"


class _Request(NamedTuple):
    row: Generation
    cancelled: threading.Event
    updates: queue.SimpleQueue[Finish | None]
    """Receives one entry for each new token: None if more will follow, or else the reason why the row ended.

    The tokens themselves are in `row.tokens`. A row that fails or is cancelled gets a last entry "error", and no token.
    """


class Scheduler:
    """Owns a model and the thread that runs it. Any thread may call `stream`."""

    def __init__(self, model: LocalModel, batch_size: int) -> None:
        """Loads the model and starts the thread, which decodes up to `batch_size` requests at once."""
        self._model = model
        self._batch_size = batch_size
        self._loaded = model.load()
        # Fill this cached property now. Its first read calls `model.load()`, which unloads any other model in the
        # process. If that read came later, it could unload a new version that is being loaded to replace this one.
        _ = model.stop_tokens
        self.opening_tag = model.opening_tag
        """The tag with which the chat template opens the reasoning, or ""."""
        # None tells the thread to stop.
        self._inbox: queue.SimpleQueue[_Request | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    @property
    def is_up(self) -> bool:
        """Whether the decoding thread is running."""
        return self._thread.is_alive()

    def stream(
        self, prompt: Conversation, max_new_tokens: int, sampling: Sampling, cancelled: threading.Event
    ) -> Stream:
        """Queues a request, and returns its answer as a stream.

        Args:
            prompt: The conversation to answer.
            max_new_tokens: The most tokens in the answer.
            sampling: How to pick tokens.
            cancelled: Set this to drop the request. Otherwise it keeps its slot until it ends, even if nobody reads it.
        """
        row = self._model.build_row(prompt, max_new_tokens, sampling)
        request = _Request(row, cancelled, updates=queue.SimpleQueue())
        self._inbox.put(request)
        return Stream(len(row.prompt.ids), self._read_pieces(request))

    def close(self) -> None:
        """Stops the thread and unloads the model. Call it only once no request is under way."""
        self._inbox.put(None)
        self._thread.join()
        del self._loaded
        self._model.close()

    def _read_pieces(self, request: _Request) -> Iterator[Piece]:
        """Yields the text that each new token adds. It runs in the thread that reads the stream."""
        previous_text = ""
        num_tokens = 0
        finish = None
        while not finish:
            finish = request.updates.get()
            if finish != "stop":  # The stop token is no part of the text.
                num_tokens += 1
            # Decode from the start each time, since one character may span several tokens.
            text = self._model.decode(request.row.tokens[:num_tokens])
            if not finish:
                text = text.rstrip(_INCOMPLETE_CHARACTER)
            yield Piece(text[len(previous_text) :], finish)
            previous_text = text

    def _run(self) -> None:
        """Waits for a request and then decodes until none is left, again and again until `close` is called."""
        while True:
            first_request = self._inbox.get()
            if first_request is None:
                return
            requests = {first_request.row: first_request}
            try:
                self._decode_until_idle(requests)
            except Exception as error:  # Such as a lack of memory. Its message could quote a request.
                say(f"A batch of {len(requests)} requests failed ({type(error).__name__}).")
                for request in requests.values():
                    request.updates.put("error")
            del first_request  # Otherwise this variable would keep the request's images in memory until the next one.

    def _decode_until_idle(self, requests: dict[Generation, _Request]) -> None:
        """Runs one batch until no request is left. The batch's KV cache is freed on return.

        `requests` is updated in place as requests arrive and finish, so that after an exception the caller can tell
        the unfinished ones that they failed.
        """
        batch = Batch(self._loaded.model, self._loaded.featurizer, self._batch_size, self._model.pick_tokens)
        batch.waiting.extend(requests)
        while requests:
            for request in self._take_new_requests():
                requests[request.row] = request
                batch.waiting.append(request.row)

            cancelled_rows = [row for row, request in requests.items() if request.cancelled.is_set()]
            for row in cancelled_rows:
                row.finish = "error"  # `step` drops an active row that has a `finish`, so it gets no more tokens.
                if row in batch.waiting:
                    batch.waiting.remove(row)

            advanced_rows = batch.step()
            for row in cancelled_rows + advanced_rows:
                request = requests[row]
                if row.finish:
                    del requests[row]
                request.updates.put(row.finish)

    def _take_new_requests(self) -> list[_Request]:
        """Empties the inbox without waiting. A None, which means stop, is put back for `_run` to find."""
        new_requests: list[_Request] = []
        while not self._inbox.empty():
            request = self._inbox.get()
            if request is None:
                self._inbox.put(None)
                break
            new_requests.append(request)
        return new_requests
