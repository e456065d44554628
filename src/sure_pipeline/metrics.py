"""Prometheus metrics of one stage, as a file for node_exporter's textfile collector."""

from prometheus_client import CollectorRegistry, Gauge, write_to_textfile

from sure_pipeline import workspace

_HELP = {
    "stage_duration_seconds": "How long the stage ran.",
    "stage_success": "1 if the stage finished, else 0.",
    "stage_last_attempt_timestamp_seconds": "When the stage last started.",
    "rows_kept": "Rows that the stage passed on.",
    "rows_rejected": "Rows left out so far, by reason.",
    "failed_expectations": "Data checks that failed or crashed.",
    "train_loss": "Loss of the last logged step.",
    "train_step": "Steps done.",
    "train_steps": "Steps in all.",
    "train_tokens_per_second": "Tokens read in the last logged step, over all ranks.",
    "holdout_verdict_accuracy": "Share of held-out verdicts that the model predicts.",
    "holdout_loss": "Loss on the held-out rows.",
    "responses": "Responses, by arm and finish reason.",
    "judgements": "Judgements, by arm and outcome.",
    "judge_errors": "Responses on which the judge failed.",
    "gate_bound": "The bound that a check compares with its limit.",
    "gate_limit": "The limit of a check.",
    "gate_verdict": "1 for the verdict reached, 0 for the others.",
    "registered_version": "The version that holds the alias.",
}


class Metrics:
    """Labels are names and reasons, never the text of a request or a response."""

    def __init__(self, stage: str) -> None:
        self._stage = stage
        self._registry = CollectorRegistry()
        self._gauges: dict[str, Gauge] = {}

    def set(self, name: str, value: float, **labels: str) -> None:
        if name not in self._gauges:
            self._gauges[name] = Gauge(f"sure_{name}", _HELP[name], ["stage", *labels], registry=self._registry)
        self._gauges[name].labels(stage=self._stage, **labels).set(value)

    def write(self) -> None:
        workspace.METRICS.mkdir(parents=True, exist_ok=True)
        write_to_textfile(str(workspace.METRICS / f"{self._stage}.prom"), self._registry)
