"""The recurring runs on a Kubeflow Pipelines server."""

from typing import Any

import kfp_server_api as api

from sure_pipeline.core import digests
from sure_pipeline.core.errors import InputError
from sure_pipeline.kubeflow.client.connection import Connection
from sure_pipeline.kubeflow.client.upload import RunRequest, fields_of

_OURS = "sure schedule "


class Schedules:
    def __init__(self, server: Connection) -> None:
        self._server, self._service = server, api.RecurringRunServiceApi(server.client)

    def put(self, order: RunRequest, name: str, cron: str) -> str:
        """Creates, keeps or replaces a schedule, and returns which it did. Kubeflow cannot edit a recurring run."""
        wanted = api.V2beta1RecurringRun(
            display_name=name,
            trigger=api.V2beta1Trigger(cron_schedule=api.V2beta1CronSchedule(cron=cron)),
            max_concurrency="1",
            no_catchup=True,
            mode="ENABLE",
            **fields_of(self._server, order),
        )
        wanted.description = _OURS + digests.of_value(wanted.to_dict())[:16]
        present = [each for each in self._all() if each.display_name == name]
        kept = next((each for each in present if each.description == wanted.description), None)
        # Create the new schedule before deleting the old one, so that a failure in between still leaves one.
        if kept is None:
            create = self._service.recurring_run_service_create_recurring_run
            self._server.identify([], "recurring_run_id", create, wanted)
        elif kept.status != "ENABLED":
            self._server.call(self._service.recurring_run_service_enable_recurring_run, kept.recurring_run_id)
        for each in present:
            if each is not kept:
                self._delete(each)
        return "Kept" if kept else "Updated" if present else "Created"

    def describe(self) -> list[dict[str, str]]:
        return [
            {
                "name": each.display_name,
                "state": "enabled" if each.status == "ENABLED" else "paused",
                "cron": each.trigger.cron_schedule.cron.partition(" ")[2],
                "image": each.runtime_config.parameters["image"],
            }
            for each in self._ours()
        ]

    def pause(self, name: str) -> None:
        for each in self._named(name):
            self._server.call(self._service.recurring_run_service_disable_recurring_run, each.recurring_run_id)

    def resume(self, name: str) -> None:
        for each in self._named(name):
            self._server.call(self._service.recurring_run_service_enable_recurring_run, each.recurring_run_id)

    def delete(self, name: str) -> None:
        for each in self._named(name):
            self._delete(each)

    def _delete(self, schedule: Any) -> None:
        """Deletes a schedule with the ORPHAN policy, so that a run that it has already started continues."""
        remove = self._service.recurring_run_service_delete_recurring_run
        self._server.call(remove, schedule.recurring_run_id, propagation_policy="ORPHAN")

    def _named(self, name: str) -> list[Any]:
        if not (found := [each for each in self._ours() if each.display_name == name]):
            raise InputError(f"There is no schedule named {name}. See `sure schedule list`, and check --namespace.")
        return found

    def _ours(self) -> list[Any]:
        self._server.version()  # Check the server first, because a login page would read as an empty list.
        return [each for each in self._all() if (each.description or "").startswith(_OURS)]

    def _all(self) -> list[Any]:
        listing = self._service.recurring_run_service_list_recurring_runs
        return self._server.listed(listing, "recurring_runs", namespace=self._server.namespace, page_size=100)
