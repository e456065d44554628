"""Passes the requests of `sure serve` on to an upstream server, for as long as that gives the version's answers."""

import itertools
import threading
from collections.abc import Sequence

from sure_pipeline.config import GenerateConfig
from sure_pipeline.core.errors import BlockedError, SureError
from sure_pipeline.core.progress import say
from sure_pipeline.core.records import Conversation
from sure_pipeline.inference.completions import Sampling, Stream
from sure_pipeline.models.pins import Checkpoint
from sure_pipeline.serving.upstream import address, checks
from sure_pipeline.serving.upstream.client import BusyError, UpstreamClient
from sure_pipeline.serving.upstream.stored_answers import StoredAnswer

SECONDS_BETWEEN_CHECKS = 30.0
_ANSWERS_IN_A_SPOT_CHECK = 3
_MAX_BUSY_CHECKS_IN_A_ROW = 3


class UpstreamEngine:
    """An `Engine` whose model is on another server."""

    def __init__(
        self,
        upstream: address.Upstream,
        stored_answers: Sequence[StoredAnswer],
        checkpoint: Checkpoint,
        settings: GenerateConfig,
    ) -> None:
        """Checks the upstream on all the stored answers, and starts a thread that goes on checking it.

        Args:
            upstream: The server.
            stored_answers: What the version wrote at the gate.
            checkpoint: The version. Only its tokenizer and its chat template are read.
            settings: Those that it was gated with.
        """
        self._client = UpstreamClient(upstream, checkpoint, settings)
        self._stored_answers = stored_answers
        checks.require_stored_answers(self._client, stored_answers)
        self.is_up = True
        """Whether the upstream passed its last check."""
        self._closed = threading.Event()
        self._start_checks()

    @property
    def opening_tag(self) -> str:
        """See `Engine`."""
        return self._client.opening_tag

    def stream(
        self, prompt: Conversation, max_new_tokens: int, sampling: Sampling, cancelled: threading.Event
    ) -> Stream:
        """See `Engine`. Raises `BlockedError` while the upstream is not known to hold the model."""
        if not self.is_up:
            raise BlockedError("the model's server is down, or does not answer as this model does")
        pieces = self._client.endpoint.stream(self._client.prepare(prompt), max_new_tokens, sampling)
        # The upstream's own count replaces this one as soon as it is known.
        prompt_tokens = sum(self._client.meter.count(turn.text) for turn in prompt)
        return Stream(prompt_tokens, self._client.meter.limit_stream(pieces, sampling.budget, cancelled))

    def close(self) -> None:
        """Stops the checks."""
        self._closed.set()

    def _start_checks(self) -> None:
        threading.Thread(target=self._check_until_closed, daemon=True).start()

    def _check_until_closed(self) -> None:
        """Checks a few answers at intervals, each in its turn. Any doubt is settled by checking them all."""
        answers_in_turn = itertools.cycle(self._stored_answers)
        busy_checks = 0
        while not self._closed.wait(SECONDS_BETWEEN_CHECKS):
            few_answers = list(itertools.islice(answers_in_turn, _ANSWERS_IN_A_SPOT_CHECK))
            is_in_doubt = not self.is_up
            try:
                is_in_doubt = is_in_doubt or not checks.passes_spot_check(self._client, few_answers)
                if is_in_doubt:
                    checks.require_stored_answers(self._client, self._stored_answers)
            except BusyError as error:
                busy_checks += 1
                if is_in_doubt or busy_checks > _MAX_BUSY_CHECKS_IN_A_ROW:
                    self._stop_serving(str(error))
            except SureError as error:
                self._stop_serving(str(error))
            except Exception as error:  # This thread must outlive any fault. Its message could quote an answer.
                self._stop_serving(f"The check failed ({type(error).__name__}).")
            else:
                if not self.is_up:
                    say(f"{self._client.url} gives the stored answers again.")
                self.is_up = True
                busy_checks = 0

    def _stop_serving(self, reason: str) -> None:
        self.is_up = False
        say(f"Refusing all requests. {reason}")
