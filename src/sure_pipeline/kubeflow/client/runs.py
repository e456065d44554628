"""Starts a run on a Kubeflow Pipelines server, and follows it to its verdict.

The *verdict* is what the pipeline's release gate decides about the trained model: pass, block or inconclusive.
"""

import time
from typing import Any

import kfp_server_api as api

from sure_pipeline.core.errors import BlockedError, InconclusiveError, SureError
from sure_pipeline.core.progress import say
from sure_pipeline.kubeflow.client.connection import Connection
from sure_pipeline.kubeflow.client.upload import PIPELINE_NAME, RunRequest, upload_and_get_run_fields

SECONDS_BETWEEN_POLLS = 15.0
_MAX_FAILED_POLLS = 20
# The client gives None if the server's reply has no state.
_UNFINISHED_STATES = (None, "RUNTIME_STATE_UNSPECIFIED", "PENDING", "RUNNING", "PAUSED", "CANCELING")


class Runs:
    """The runs on one server."""

    def __init__(self, server: Connection) -> None:
        self._server = server
        self._service = api.RunServiceApi(server.client)

    def submit(self, request: RunRequest) -> str:
        """Uploads the pipeline if the server lacks it, starts a run, and returns the run's id."""
        name = time.strftime(f"{PIPELINE_NAME} %F %T", time.gmtime())
        run = api.V2beta1Run(display_name=name, **upload_and_get_run_fields(self._server, request))
        created = self._server.call(self._service.run_service_create_run, run)
        return self._server.require_id(created.run_id)

    def link(self, run_id: str) -> str:
        """Returns the URL of the run's page in the Kubeflow UI."""
        return f"{self._server.endpoint}/#/runs/details/{run_id}"

    def wait(self, run_id: str, timeout_seconds: float | None) -> None:
        """Waits for the run to end, and raises an error unless it succeeded.

        The error is a `BlockedError` or an `InconclusiveError` for those verdicts, and otherwise a `SureError`.

        Args:
            run_id: What `submit` returned.
            timeout_seconds: How long to wait. None waits for as long as the run takes.
        """
        run = self._poll_until_ended(run_id, timeout_seconds)
        link = self.link(run_id)

        # Kubeflow's API gives no exit codes. So the pipeline has two empty marker tasks: one runs only on a block, and
        # the other only on an inconclusive verdict. Only a marker's success counts, so a crash is never a verdict.
        failed_tasks = set()
        for task in _list_tasks(run):
            if task.state == "SUCCEEDED" and task.display_name == "verdict-block":
                raise BlockedError(f"The gate blocked this model. Its report is on the task `gate` of {link}")
            if task.state == "SUCCEEDED" and task.display_name == "verdict-inconclusive":
                raise InconclusiveError(f"The gate is inconclusive. Its report is on the task `gate` of {link}")
            if task.state == "FAILED":
                failed_tasks.add(task.display_name)

        if run.state == "SUCCEEDED":
            return
        failed_names = ", ".join(sorted(failed_tasks))
        if failed_names:
            raise SureError(f"The run ended as {run.state} in {failed_names}. See {link}")
        raise SureError(f"The run ended as {run.state}. See {link}")

    def _poll_until_ended(self, run_id: str, timeout_seconds: float | None) -> Any:
        """Returns the run once it has ended, and prints each change of state meanwhile."""
        started = time.monotonic()
        state = None
        failed_polls = 0
        while True:
            if timeout_seconds is not None and time.monotonic() - started > timeout_seconds:
                raise SureError(f"The run has not ended within --timeout, and goes on: {self.link(run_id)}")
            time.sleep(SECONDS_BETWEEN_POLLS)
            try:
                run = self._server.call(self._service.run_service_get_run, run_id)
            except SureError as error:
                failed_polls += 1
                if failed_polls > _MAX_FAILED_POLLS:
                    raise SureError(f"{error} The run may go on: {self.link(run_id)}") from None
                continue
            failed_polls = 0
            if run.state != state:
                say(f"  {run.state}")
            state = run.state
            if state not in _UNFINISHED_STATES:
                return run


def _list_tasks(run: Any) -> list[Any]:
    if not run.run_details:
        return []
    return run.run_details.task_details or []
