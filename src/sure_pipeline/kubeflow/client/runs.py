"""Starts a run on a Kubeflow Pipelines server, and reads its state and its logs."""

import time
from collections.abc import Sequence
from typing import Any

import kfp_server_api as api

from sure_pipeline.core.errors import SureError
from sure_pipeline.kubeflow.client.connection import Connection
from sure_pipeline.kubeflow.client.upload import RunRequest, upload_and_get_run_fields

# The server has this route, though its published description does not.
_LOG_PATH = "/apis/v1alpha1/runs/{run_id}/nodes/{pod}/log"


class Runs:
    """The runs on one server."""

    def __init__(self, server: Connection) -> None:
        self._server = server
        self._service = api.RunServiceApi(server.client)
        self.namespace = server.namespace

    def submit(self, request: RunRequest) -> str:
        """Uploads the pipeline if the server lacks it, starts a run, and returns the run's id."""
        name = f"{request.package.display_name} {time.strftime('%F %T', time.gmtime())}"
        run = api.V2beta1Run(display_name=name, **upload_and_get_run_fields(self._server, request))
        created = self._server.call(self._service.run_service_create_run, run)
        return self._server.require_id(created.run_id)

    def link(self, run_id: str) -> str:
        """Returns the URL of the run's page in the Kubeflow UI."""
        return f"{self._server.endpoint}/#/runs/details/{run_id}"

    def get(self, run_id: str) -> Any:
        """Returns the API's record of a run."""
        return self._server.call(self._service.run_service_get_run, run_id)

    def read_log(self, run_id: str, pod_names: Sequence[str]) -> str | None:
        """Returns a pod's log, under the first of these names that the server knows. Returns None if it knows none."""
        for pod in pod_names:
            try:
                reply = self._server.call(
                    self._server.client.call_api,
                    _LOG_PATH,
                    "GET",
                    path_params={"run_id": run_id, "pod": pod},
                    _return_http_data_only=True,
                    _preload_content=False,
                )
            except SureError:
                continue
            # A gateway answers an unknown path with the UI's page, and the server may give an error the status 200.
            text = bytes(reply.data).decode(errors="replace")
            if not text.lstrip().lower().startswith(("<!doctype", "<html", '{"error')):
                return text
        return None
