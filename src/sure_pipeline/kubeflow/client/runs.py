"""Starts a run on a Kubeflow Pipelines server, and follows it to its verdict."""

import time

import kfp_server_api as api

from sure_pipeline.core.errors import BlockedError, InconclusiveError, SureError
from sure_pipeline.core.progress import say
from sure_pipeline.kubeflow.client.connection import Connection
from sure_pipeline.kubeflow.client.upload import PIPELINE, RunRequest, fields_of

SECONDS_BETWEEN_LOOKS = 15.0
_MOST_FAILED_LOOKS = 20
_UNDER_WAY = (None, "RUNTIME_STATE_UNSPECIFIED", "PENDING", "RUNNING", "PAUSED", "CANCELING")
# Each of these tasks runs and succeeds only on its verdict, so a crash can never be mistaken for a verdict.
_VERDICTS = {
    "verdict-block": (BlockedError, "blocked this model"),
    "verdict-inconclusive": (InconclusiveError, "is inconclusive"),
}


class Runs:
    def __init__(self, server: Connection) -> None:
        self._server, self._runs = server, api.RunServiceApi(server.client)

    def submit(self, order: RunRequest) -> str:
        name = time.strftime(f"{PIPELINE} %F %T", time.gmtime())
        run = api.V2beta1Run(display_name=name, **fields_of(self._server, order))
        return self._server.identify([], "run_id", self._runs.run_service_create_run, run)

    def link(self, run: str) -> str:
        return f"{self._server.endpoint}/#/runs/details/{run}"

    def wait(self, run: str, seconds: float | None) -> None:
        """Waits for the run to end, and raises an error unless it succeeded."""
        started, state, failed_looks = time.monotonic(), None, 0
        while state in _UNDER_WAY:
            if seconds is not None and time.monotonic() - started > seconds:
                raise SureError(f"The run has not ended within --timeout, and goes on: {self.link(run)}")
            time.sleep(SECONDS_BETWEEN_LOOKS)
            try:
                found, failed_looks = self._server.call(self._runs.run_service_get_run, run), 0
            except SureError as error:
                if (failed_looks := failed_looks + 1) > _MOST_FAILED_LOOKS:
                    raise SureError(f"{error} The run may go on: {self.link(run)}") from None
                continue
            if found.state != state:
                say(f"  {found.state}")
            state = found.state
        tasks = (found.run_details and found.run_details.task_details) or ()
        for task in tasks:
            if task.display_name in _VERDICTS and task.state == "SUCCEEDED":
                kind, verdict = _VERDICTS[task.display_name]
                raise kind(f"The gate {verdict}. Its report is on the task `gate` of {self.link(run)}")
        if state != "SUCCEEDED":
            failed = ", ".join(sorted({task.display_name for task in tasks if task.state == "FAILED"}))
            raise SureError(f"The run ended as {state}{f' in {failed}' if failed else ''}. See {self.link(run)}")
