"""Prometheus metrics of one stage: a file for node_exporter's textfile collector, and a push to a Pushgateway."""

import contextlib
import os
import threading
import time
from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Gauge, generate_latest, push_to_gateway

from sure_pipeline.core import artifacts, env, progress, workspace

_SECONDS_BETWEEN_WRITES = 15
_SECONDS_TO_PUSH = 5
HELP = {
    "stage_duration_seconds": "How long the stage ran, or has run so far.",
    "stage_running": "1 while the stage runs. A killed stage leaves it at 1.",
    "stage_exit_code": "0 done, 1 fault, 2 bad input, 3 blocked, 4 inconclusive.",
    "stage_last_attempt_timestamp_seconds": "When the stage last started.",
    "stage_last_progress_timestamp_seconds": "When the stage last got any further.",
    "stage_last_success_timestamp_seconds": "When the stage last finished well.",
    "rows_kept": "Rows that the stage passed on.",
    "rows_rejected": "Rows left out so far, by reason.",
    "failed_expectations": "Data checks that failed or crashed.",
    "train_loss": "Loss of the last step.",
    "train_step": "Steps done.",
    "train_steps": "Steps in all.",
    "train_tokens_per_second": "Tokens read in the last step, over all ranks.",
    "holdout_loss": "Loss on the held-out rows.",
    "holdout_verdict_accuracy": "Share of held-out verdicts that the model predicts.",
    "responses": "Responses, by arm and finish reason.",
    "judgements": "Judgements, by arm and outcome.",
    "judge_errors": "Responses on which the judge failed.",
    "gate_bound": "The bound that a check compares with its limit.",
    "gate_limit": "The limit of a check.",
    "gate_verdict": "1 for the verdict reached, 0 for the others.",
    "registered_version": "The version that holds the alias.",
}


class Metrics:
    """Labels are names and reasons, never the text of a request or a response. No failure here fails a stage."""

    def __init__(self, stage: str, *, ad_hoc: bool = False) -> None:
        # Gating someone's checkpoint must neither raise nor clear the weekly run's alerts.
        suffix = "-ad-hoc" if ad_hoc or os.environ.get(env.AD_HOC) else ""
        self._labels = {"pipeline": (os.environ.get(env.PIPELINE) or "sure") + suffix, "stage": stage}
        self._file = workspace.METRICS.absolute() / f"{stage}{suffix}.prom"
        self._registry = CollectorRegistry()
        self._gauges: dict[str, Gauge] = {}
        self._warned: set[str] = set()

    def set(self, name: str, value: float, **labels: str) -> None:
        if name not in self._gauges:
            self._gauges[name] = Gauge(f"sure_{name}", HELP[name], [*self._labels, *labels], registry=self._registry)
        self._gauges[name].labels(**self._labels, **labels).set(value)

    @contextlib.contextmanager
    def published(self) -> Iterator[None]:
        """Publishes at the start, every few seconds, and at the end with the exit code of any error."""
        started, done = time.time(), threading.Event()
        # A push replaces all of the stage's values, so the last success is carried over.
        success = self._file.with_suffix(".success")

        def publish() -> None:
            self.set("stage_duration_seconds", time.time() - started)
            self.set("stage_last_progress_timestamp_seconds", max(progress.last_sign(), started))
            self._publish()

        def keep_publishing() -> None:
            while not done.wait(_SECONDS_BETWEEN_WRITES):
                publish()

        with contextlib.suppress(OSError, ValueError):
            self.set("stage_last_success_timestamp_seconds", float(success.read_text()))
        self.set("stage_last_attempt_timestamp_seconds", started)
        self.set("stage_running", 1)
        publish()
        thread = threading.Thread(target=keep_publishing, daemon=True)
        thread.start()
        try:
            yield
        except BaseException as error:
            self.set("stage_exit_code", getattr(error, "exit_code", 1))
            raise
        else:
            self.set("stage_exit_code", 0)
            self.set("stage_last_success_timestamp_seconds", finished := time.time())
            with self._forgiven("written"):
                artifacts.write_atomically(success, str(finished).encode())
        finally:
            done.set()
            thread.join()
            self.set("stage_running", 0)
            publish()

    def _publish(self) -> None:
        with self._forgiven("written"):
            artifacts.write_atomically(self._file, generate_latest(self._registry))
        if gateway := os.environ.get(env.PUSHGATEWAY):
            with self._forgiven("pushed"):
                push_to_gateway(gateway, "sure", self._registry, self._labels, _SECONDS_TO_PUSH)

    @contextlib.contextmanager
    def _forgiven(self, action: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if action not in self._warned:
                self._warned.add(action)
                progress.say(f"  Warning: the metrics could not be {action} ({type(error).__name__}). The run goes on.")
