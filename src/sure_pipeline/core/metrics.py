"""Publishes the Prometheus metrics of one pipeline stage.

They go to a file for node_exporter's textfile collector, and to a Pushgateway if the environment names one.
"""

import contextlib
import os
import threading
import time
from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Gauge, generate_latest, push_to_gateway

from sure_pipeline.core import artifacts, env, progress, workspace
from sure_pipeline.core.errors import SureError

_SECONDS_BETWEEN_WRITES = 15
_SECONDS_TO_PUSH = 5
# The help text of each gauge, by its name without the prefix `sure_`.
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
    """The gauges of one stage. No failure to publish them fails the stage."""

    def __init__(self, stage: str, *, ad_hoc: bool = False) -> None:
        """Starts with no values.

        Args:
            stage: The stage's name.
            ad_hoc: Whether the stage is part of a one-off evaluation, as by `sure gate`. Its metrics then get another
                label and file, so that they neither raise nor clear the alerts of the scheduled run.
        """
        suffix = ""
        if ad_hoc or os.environ.get(env.AD_HOC):  # The variable marks every stage of a run as one-off.
            suffix = "-ad-hoc"
        pipeline = os.environ.get(env.PIPELINE) or "sure"
        self._labels = {"pipeline": pipeline + suffix, "stage": stage}
        self._file = workspace.METRICS.absolute() / f"{stage}{suffix}.prom"
        # Publishing replaces all of the stage's values, so the time of its last success is carried over in a file.
        self._last_success_file = self._file.with_suffix(".success")
        self._registry = CollectorRegistry()
        self._gauges: dict[str, Gauge] = {}
        self._failed_actions: set[str] = set()

    def set(self, name: str, value: float, **labels: str) -> None:
        """Sets a gauge.

        Args:
            name: One of the keys of `HELP`.
            value: Its new value.
            labels: Its Prometheus labels. They hold names and reason codes, never the text of a request or response.
                The first call for a gauge fixes the labels' names, so later calls must give the same ones.
        """
        if name not in self._gauges:
            label_names = [*self._labels, *labels]
            self._gauges[name] = Gauge(f"sure_{name}", HELP[name], label_names, registry=self._registry)
        self._gauges[name].labels(**self._labels, **labels).set(value)

    @contextlib.contextmanager
    def published(self) -> Iterator[None]:
        """Publishes at the start, every few seconds, and at the end with the exit code of any error."""
        started = time.time()
        self._record_start(started)
        self._publish(started)

        done = threading.Event()
        publisher = threading.Thread(target=self._publish_until, args=(done, started), daemon=True)
        publisher.start()
        try:
            yield
        except BaseException as error:
            self.set("stage_exit_code", getattr(error, "exit_code", 1))  # Our own errors have one. Others are faults.
            raise
        else:
            self._record_success()
        finally:
            done.set()
            publisher.join()
            self.set("stage_running", 0)
            self._publish(started)

    @contextlib.contextmanager
    def publishing_failure(self) -> Iterator[None]:
        """Publishes a `SureError` as the stage's failure, so that work around the stage raises its alerts too."""
        try:
            yield
        except SureError:
            with self.published():
                raise

    def _record_start(self, started: float) -> None:
        with contextlib.suppress(OSError, ValueError):  # There is no file until the stage has succeeded once.
            self.set("stage_last_success_timestamp_seconds", float(self._last_success_file.read_text()))
        self.set("stage_last_attempt_timestamp_seconds", started)
        self.set("stage_running", 1)

    def _record_success(self) -> None:
        finished = time.time()
        self.set("stage_exit_code", 0)
        self.set("stage_last_success_timestamp_seconds", finished)
        with self._warn_on_error("written"):
            artifacts.write_atomically(self._last_success_file, str(finished).encode())

    def _publish_until(self, done: threading.Event, started: float) -> None:
        while not done.wait(_SECONDS_BETWEEN_WRITES):
            self._publish(started)

    def _publish(self, started: float) -> None:
        """Updates the stage's clocks, writes the file, and pushes to the gateway if there is one."""
        self.set("stage_duration_seconds", time.time() - started)
        self.set("stage_last_progress_timestamp_seconds", max(progress.last_progress_time(), started))
        with self._warn_on_error("written"):
            artifacts.write_atomically(self._file, generate_latest(self._registry))

        gateway = os.environ.get(env.PUSHGATEWAY)
        if gateway:
            with self._warn_on_error("pushed"):
                push_to_gateway(
                    gateway, job="sure", registry=self._registry, grouping_key=self._labels, timeout=_SECONDS_TO_PUSH
                )

    @contextlib.contextmanager
    def _warn_on_error(self, action: str) -> Iterator[None]:
        """Turns any error into a warning, which is shown once for each `action`: "written" or "pushed"."""
        try:
            yield
        except Exception as error:
            if action not in self._failed_actions:
                self._failed_actions.add(action)
                progress.say(f"  Warning: the metrics could not be {action} ({type(error).__name__}). The run goes on.")
