"""Limits the memory that the images of all requests take together.

Decoding a large photo takes hundreds of megabytes for a moment. If it had to be turned upright, it then takes tens of
megabytes for as long as its request lasts. So requests with images wait for their turn, and no others do.
"""

import contextlib
import threading
from collections.abc import Iterator

from sure_pipeline.core.records import Conversation, pictures_in
from sure_pipeline.serving.chat_requests import ChatRequest

_MAX_DECODING_AT_ONCE = 2
_MAX_HELD_BYTES = 192 * 2**20


class ImageMemory:
    """Shared by the threads that answer requests."""

    def __init__(self) -> None:
        self._decoding = threading.Semaphore(_MAX_DECODING_AT_ONCE)
        self._changed = threading.Condition()
        self._held_bytes = 0

    @contextlib.contextmanager
    def decode(self, request: ChatRequest) -> Iterator[Conversation]:
        """Yields a request's conversation, whose images count toward the limit until the block ends."""
        request.require_within_limits()  # So that a request does not wait only to be refused.
        if not request.count_images():
            yield request.to_conversation()
            return

        with self._decoding:
            with self._changed:
                self._changed.wait_for(lambda: self._held_bytes < _MAX_HELD_BYTES)
            conversation = request.to_conversation()
            size = sum(len(picture.read()) for picture in pictures_in(conversation))
            self._count(size)
        try:
            yield conversation
        finally:
            self._count(-size)

    def _count(self, added_bytes: int) -> None:
        with self._changed:
            self._held_bytes += added_bytes
            self._changed.notify_all()
