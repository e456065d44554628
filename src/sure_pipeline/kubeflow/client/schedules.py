"""Creates, lists, pauses and deletes schedules, which Kubeflow Pipelines calls *recurring runs*, on its server."""

import re
from dataclasses import dataclass
from typing import Any, Literal

import kfp_server_api as api

from sure_pipeline.core import digests
from sure_pipeline.core.errors import InputError
from sure_pipeline.kubeflow.client.connection import Connection
from sure_pipeline.kubeflow.client.upload import RunRequest, upload_and_get_run_fields

# The description of each schedule that `sure schedule` creates is this prefix and a digest of the schedule. That form
# tells these, *ours*, apart from other recurring runs, and the digest shows whether a schedule has changed. Earlier
# releases wrote the same form, so changing it would disown their schedules.
_DESCRIPTION_PREFIX = "sure schedule "
_DIGEST_LENGTH = 16
_OUR_DESCRIPTION = re.compile(_DESCRIPTION_PREFIX + "[0-9a-f]" * _DIGEST_LENGTH)


@dataclass(frozen=True)
class Schedule:
    """What `sure schedule list` shows of a recurring run."""

    name: str
    state: Literal["enabled", "paused"]
    cron: str
    """In the ordinary five fields, without Kubeflow's seconds."""
    image: str
    """The container image in which its runs' steps run."""


class Schedules:
    """The recurring runs in the namespace of one server."""

    def __init__(self, server: Connection) -> None:
        self._server = server
        self._service = api.RecurringRunServiceApi(server.client)

    def put(self, request: RunRequest, name: str, cron: str) -> Literal["Created", "Kept", "Updated"]:
        """Creates, keeps or replaces a schedule, and returns which it did.

        An unchanged schedule is kept, and resumed if it is paused. A changed one is replaced, because Kubeflow cannot
        edit a recurring run. One that `sure schedule` did not create is never touched. If only such a one has this
        name, an error is raised before anything is uploaded.

        Args:
            request: What each run is started with.
            name: The schedule's name.
            cron: When to run, in Kubeflow's six fields: the seconds, and then cron's ordinary five.
        """
        namesakes = [schedule for schedule in self._list_all() if schedule.display_name == name]
        existing = [schedule for schedule in namesakes if _is_ours(schedule)]
        if namesakes and not existing:
            raise InputError(
                f"A recurring run named {name} exists, and `sure schedule` did not create it. "
                "Choose another --name, or delete that one in the Kubeflow UI."
            )

        wanted = api.V2beta1RecurringRun(
            display_name=name,
            trigger=api.V2beta1Trigger(cron_schedule=api.V2beta1CronSchedule(cron=cron)),
            max_concurrency="1",
            no_catchup=True,  # Runs that were missed, as during a pause, are not made up for.
            mode="ENABLE",  # `mode` is what we ask for. The server reports the result as `status`: "ENABLED".
            **upload_and_get_run_fields(self._server, request),
        )
        wanted.description = _DESCRIPTION_PREFIX + digests.of_value(wanted.to_dict())[:_DIGEST_LENGTH]
        identical = [schedule for schedule in existing if schedule.description == wanted.description]

        # Create the new schedule before deleting the old one, so that a failure in between still leaves one.
        if identical:
            kept = identical[0]
            if kept.status != "ENABLED":
                self._enable(kept)
        else:
            kept = None
            created = self._server.call(self._service.recurring_run_service_create_recurring_run, wanted)
            self._server.require_id(created.recurring_run_id)  # Raises if the reply has no id, so nothing is deleted.
        for schedule in existing:
            if schedule is not kept:
                self._delete(schedule)

        if identical:
            return "Kept"
        if existing:
            return "Updated"
        return "Created"

    def describe(self) -> list[Schedule]:
        """Returns the schedules that `sure schedule` created."""
        schedules = []
        for schedule in self._list_ours():
            is_enabled = schedule.status == "ENABLED"
            state: Literal["enabled", "paused"] = "enabled" if is_enabled else "paused"
            cron_without_seconds = schedule.trigger.cron_schedule.cron.partition(" ")[2]
            image = schedule.runtime_config.parameters["image"]
            schedules.append(Schedule(schedule.display_name, state, cron_without_seconds, image))
        return schedules

    def pause(self, name: str) -> None:
        """Stops a schedule from starting runs, until it is resumed."""
        for schedule in self._require_ours_named(name):
            self._server.call(self._service.recurring_run_service_disable_recurring_run, schedule.recurring_run_id)

    def resume(self, name: str) -> None:
        """Lets a paused schedule start runs again."""
        for schedule in self._require_ours_named(name):
            self._enable(schedule)

    def delete(self, name: str) -> None:
        """Deletes a schedule. A run that it has started goes on."""
        for schedule in self._require_ours_named(name):
            self._delete(schedule)

    def _enable(self, schedule: Any) -> None:
        self._server.call(self._service.recurring_run_service_enable_recurring_run, schedule.recurring_run_id)

    def _delete(self, schedule: Any) -> None:
        """Deletes a schedule with the ORPHAN policy, so that a run that it has already started continues."""
        method = self._service.recurring_run_service_delete_recurring_run
        self._server.call(method, schedule.recurring_run_id, propagation_policy="ORPHAN")

    def _require_ours_named(self, name: str) -> list[Any]:
        """Returns the schedules of this name that `sure schedule` created, and raises an error if there is none.

        There can be several, if a `put` failed between creating the new one and deleting the old.
        """
        schedules = [schedule for schedule in self._list_ours() if schedule.display_name == name]
        if not schedules:
            raise InputError(f"There is no schedule named {name}. See `sure schedule list`, and check --namespace.")
        return schedules

    def _list_ours(self) -> list[Any]:
        """Returns the recurring runs that `sure schedule` created."""
        self._server.get_health()  # Check the server first, because a login page would read as an empty list.
        return [schedule for schedule in self._list_all() if _is_ours(schedule)]

    def _list_all(self) -> list[Any]:
        method = self._service.recurring_run_service_list_recurring_runs
        return self._server.list_all(method, "recurring_runs", namespace=self._server.namespace, page_size=100)


def _is_ours(schedule: Any) -> bool:
    """Returns whether `sure schedule` created a recurring run."""
    return _OUR_DESCRIPTION.fullmatch(schedule.description or "") is not None
