"""Runs and schedules on a Kubeflow Pipelines server.

Through the generated API client: `kfp.Client` has no time-outs, and waits out five tries at an unreachable server.
"""

import functools
import json
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import kfp_server_api as api
import urllib3

from sure_pipeline.core import digests
from sure_pipeline.core.errors import BlockedError, InconclusiveError, SureError
from sure_pipeline.core.progress import say

PIPELINE = "sure-retrain"
SECONDS_BETWEEN_LOOKS = 15.0
_MOST_FAILED_LOOKS = 20
_SECONDS_TO_ANSWER = 30
_UNDER_WAY = (None, "RUNTIME_STATE_UNSPECIFIED", "PENDING", "RUNNING", "PAUSED", "CANCELING")
# The pipeline runs one of these tasks, to success, only on that verdict. A crash can never pass for one.
_VERDICTS = {
    "verdict-block": (BlockedError, "blocked this model"),
    "verdict-inconclusive": (InconclusiveError, "is inconclusive"),
}


@dataclass(frozen=True)
class RunRequest:
    package: Path
    experiment: str
    service_account: str
    parameters: dict[str, object]


class Server:
    def __init__(self, endpoint: str, namespace: str | None, token: str | None) -> None:
        self._endpoint, self._namespace = endpoint.rstrip("/"), namespace
        credentials = {"header_name": "Authorization", "header_value": f"Bearer {token}"} if token else {}
        client = api.ApiClient(api.Configuration(self._endpoint), **credentials)
        self._runs, self._schedules = api.RunServiceApi(client), api.RecurringRunServiceApi(client)
        self._pipelines, self._uploads = api.PipelineServiceApi(client), api.PipelineUploadServiceApi(client)
        self._experiments = api.ExperimentServiceApi(client)

    def submit(self, order: RunRequest) -> str:
        run = api.V2beta1Run(display_name=time.strftime(f"{PIPELINE} %F %T", time.gmtime()), **self._fields(order))
        return self._id([], "run_id", self._runs.run_service_create_run, run)

    def link(self, run: str) -> str:
        return f"{self._endpoint}/#/runs/details/{run}"

    def wait(self, run: str, seconds: float | None) -> None:
        """Returns only if the run succeeded."""
        started, state, failed_looks = time.monotonic(), None, 0
        while state in _UNDER_WAY:
            if seconds is not None and time.monotonic() - started > seconds:
                raise SureError(f"The run has not ended within --timeout, and goes on: {self.link(run)}")
            time.sleep(SECONDS_BETWEEN_LOOKS)
            try:
                found, failed_looks = self._call(self._runs.run_service_get_run, run), 0
            except SureError:
                if (failed_looks := failed_looks + 1) > _MOST_FAILED_LOOKS:
                    raise
                continue
            if found.state != state:
                say(f"  {found.state}")
            state = found.state
        tasks = (found.run_details and found.run_details.task_details) or ()
        for task in tasks:
            if task.display_name in _VERDICTS and task.state == "SUCCEEDED":
                error, verdict = _VERDICTS[task.display_name]
                raise error(f"The gate {verdict}. Its report is on the task `gate` of {self.link(run)}")
        if state != "SUCCEEDED":
            failed = ", ".join(sorted({task.display_name for task in tasks if task.state == "FAILED"}))
            raise SureError(f"The run ended as {state}{f' in {failed}' if failed else ''}. See {self.link(run)}")

    def schedule(self, order: RunRequest, name: str, cron: str) -> str:
        """Kubeflow cannot change a recurring run, so a changed one is replaced. Says which happened."""
        fields = self._fields(order)
        wanted = api.V2beta1RecurringRun(
            display_name=name,
            trigger=api.V2beta1Trigger(cron_schedule=api.V2beta1CronSchedule(cron=cron)),
            max_concurrency="1",
            no_catchup=True,
            mode="ENABLE",
            **fields,
        )
        wanted.description = f"sure schedule {digests.of_value(wanted.to_dict())[:16]}"
        listed = self._schedules.recurring_run_service_list_recurring_runs
        present = self._named(listed, "recurring_runs", name, namespace=self._namespace, page_size=100)
        kept = next((each for each in present if each.description == wanted.description), None)
        # The new one first: a failure in between must not leave the team with no schedule.
        if kept is None:
            self._id([], "recurring_run_id", self._schedules.recurring_run_service_create_recurring_run, wanted)
        elif kept.status != "ENABLED":
            self._call(self._schedules.recurring_run_service_enable_recurring_run, kept.recurring_run_id)
        for each in present:
            if each is not kept:
                # Orphaned, so that a run which it has started goes on.
                remove = self._schedules.recurring_run_service_delete_recurring_run
                self._call(remove, each.recurring_run_id, propagation_policy="ORPHAN")
        return "Kept" if kept else "Updated" if present else "Created"

    def _fields(self, order: RunRequest) -> dict[str, Any]:
        return {
            "experiment_id": self._experiment(order.experiment),
            "pipeline_version_reference": self._version(order.package),
            "runtime_config": api.V2beta1RuntimeConfig(parameters=order.parameters),
            "service_account": order.service_account or None,
        }

    def _experiment(self, name: str) -> str:
        service = self._experiments
        found = self._named(service.experiment_service_list_experiments, "experiments", name, namespace=self._namespace)
        new = api.V2beta1Experiment(display_name=name, namespace=self._namespace)
        return self._id(found, "experiment_id", service.experiment_service_create_experiment, new)

    def _version(self, package: Path) -> Any:
        """Named by its content, so that the same file is never uploaded twice and a name never changes its meaning."""
        name, service = f"{PIPELINE}-{digests.of_file(package)[:16]}", self._pipelines
        found = self._named(service.pipeline_service_list_pipelines, "pipelines", PIPELINE, namespace=self._namespace)
        new = api.V2beta1Pipeline(name=PIPELINE, display_name=PIPELINE, namespace=self._namespace)
        parent = self._id(found, "pipeline_id", service.pipeline_service_create_pipeline, new)
        found = self._named(
            service.pipeline_service_list_pipeline_versions, "pipeline_versions", name, pipeline_id=parent
        )
        upload = functools.partial(
            self._uploads.upload_pipeline_version, name=name, display_name=name, pipelineid=parent
        )
        version = self._id(found, "pipeline_version_id", upload, str(package))
        return api.V2beta1PipelineVersionReference(pipeline_id=parent, pipeline_version_id=version)

    def _id(self, found: list[Any], field: str, create: Callable[..., Any], new: object) -> str:
        """Of what was found, or else of what is now created."""
        if identifier := getattr(found[0] if found else self._call(create, new), field):
            return str(identifier)
        # The client reads any page, such as a proxy's login form, as an empty success.
        raise SureError(f"{self._endpoint} did not answer as Kubeflow Pipelines. Check --endpoint and --token.")

    def _named(self, method: Callable[..., Any], field: str, name: str, /, **options: object) -> list[Any]:
        wanted = {"predicates": [{"operation": "EQUALS", "key": "display_name", "string_value": name}]}
        found = getattr(self._call(method, filter=json.dumps(wanted), **options), field) or []
        return [each for each in found if each.display_name == name]

    def _call(self, method: Callable[..., Any], /, *arguments: object, **options: object) -> Any:
        try:
            return method(*arguments, **options, _request_timeout=_SECONDS_TO_ANSWER)
        except api.ApiException as error:
            remedy = (
                "Check --token and --namespace." if error.status in (401, 403) else "Check --endpoint and --namespace."
            )
            raise SureError(f"{self._endpoint} answered {error.status}: {str(error.body)[:300]} {remedy}") from None
        except (urllib3.exceptions.HTTPError, ValueError) as error:
            cause = type(getattr(error, "reason", None) or error).__name__
            raise SureError(
                f"Cannot reach Kubeflow Pipelines at {self._endpoint} ({cause}). Check --endpoint."
            ) from None
