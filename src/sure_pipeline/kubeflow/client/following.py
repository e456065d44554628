"""Follows a run on a Kubeflow Pipelines server: shows each stage as it starts and ends, and says how the run ended.

The *verdict* is what the pipeline's release gate decides about the trained model: pass, block or inconclusive. Only the
run's own state can show a pass. Any other ending is pieced together from the list of tasks, the steps' logs and
Kubernetes, any of which may be out of date or out of reach.
"""

import time
from typing import Any

from sure_pipeline.core.errors import BlockedError, InconclusiveError, SureError, error_for_exit_code
from sure_pipeline.core.progress import format_duration, say
from sure_pipeline.kubeflow.client import step_logs
from sure_pipeline.kubeflow.client.package import Package
from sure_pipeline.kubeflow.client.run_pods import RUN_LABEL, RunPods
from sure_pipeline.kubeflow.client.runs import Runs
from sure_pipeline.kubeflow.client.tasks import Tasks
from sure_pipeline.run.graph import STAGES

SECONDS_BETWEEN_POLLS = 10.0
SECONDS_PENDING_UNTIL_TOLD = 90.0
_MAX_FAILED_POLLS = 30
# The client gives None if the server's reply has no state.
_UNFINISHED_STATES = (None, "RUNTIME_STATE_UNSPECIFIED", "PENDING", "RUNNING", "PAUSED", "CANCELING")
# A deadline also counts the pull of an image, during which the pod is not yet shown as running.
_SHARE_OF_DEADLINE_SEEN = 0.95
_DRIVER_TEMPLATE = "system-container-driver"
# The tasks that work towards the verdict or act on a pass, in order, with the stage that each belongs to.
_STAGE_BY_TASK = {
    "resolve": "resolve",
    "curate": "curate",
    "annotate": "annotate",
    "validate": "validate",
    "require-valid": "validate",
    "train": "train",
    "generate": "generate",
    "judge": "judge",
    "gate": "gate",
    "register": "register",
}


class Follower:
    """Follows one run.

    Args:
        runs: The server's runs.
        run_id: The run's id.
        package: The pipeline that it runs.
        download_command: The command that fetches its report, for a message.
    """

    def __init__(self, runs: Runs, run_id: str, package: Package, download_command: str) -> None:
        self._download_command = download_command
        self._runs = runs
        self._run_id = run_id
        self._package = package
        self._link = runs.link(run_id)
        self._pods = RunPods(run_id, runs.namespace)
        self._shown: set[str] = set()
        self._ended_stages: set[str] = set()
        self._pending_since: float | None = None

    def wait(self, timeout_seconds: float | None) -> None:
        """Waits for the run to end, for at most `timeout_seconds` if that is given. Raises unless the run succeeded.

        The error is a `BlockedError` or an `InconclusiveError` for those verdicts. For a step that failed, it is of the
        kind that the step ended with.
        """
        run = self._poll_until_ended(timeout_seconds)
        if run.state == "SUCCEEDED":
            return

        tasks = Tasks(run, self._package.spec_name)
        verdict = self._find_verdict(tasks)
        where_to_look = f"Its report is on the task `gate` of {self._link}\nTo fetch it: {self._download_command}"
        if verdict == "block":
            raise BlockedError(f"The gate blocked this model. {where_to_look}")
        if verdict == "inconclusive":
            raise InconclusiveError(f"The gate is inconclusive. {where_to_look}")

        states = {run.state, *(entry.state for entry in run.state_history or ())}
        if states & {"CANCELING", "CANCELED"}:
            raise self._explain_termination(tasks)
        raise self._explain_failure(tasks, run.state, verdict)

    def _poll_until_ended(self, timeout_seconds: float | None) -> Any:
        """Returns the run once it has ended, and shows its progress meanwhile."""
        started = time.monotonic()
        failed_polls = 0
        while True:
            if timeout_seconds is not None and time.monotonic() - started > timeout_seconds:
                raise SureError(f"The run has not ended within --timeout, and goes on: {self._link}")
            time.sleep(SECONDS_BETWEEN_POLLS)
            try:
                run = self._runs.get(self._run_id)
            except SureError as error:
                failed_polls += 1
                if failed_polls > _MAX_FAILED_POLLS:
                    raise SureError(f"{error} The run may go on: {self._link}") from None
                continue
            failed_polls = 0

            tasks = Tasks(run, self._package.spec_name)
            self._show_stages(tasks)
            if run.state not in _UNFINISHED_STATES:
                return run
            self._show_waiting(tasks)

    def _show_stages(self, tasks: Tasks) -> None:
        """Prints a line for each stage that has started, and its own line and warnings once it has succeeded."""
        for stage in STAGES:
            if stage in self._ended_stages or not tasks.has_started(stage):
                continue
            self._say_once(f"{stage:<9}started")
            if tasks.get_state(stage) == "SUCCEEDED":
                self._ended_stages.add(stage)
                log = self._read_log(tasks, stage)
                for warning in step_logs.list_warnings(log):
                    say(warning)
                say(step_logs.find_stage_line(log, stage) or f"{stage:<9}done")

    def _show_waiting(self, tasks: Tasks) -> None:
        """Says so if a pod has waited long to start, with the reason if Kubernetes gives one."""
        if not tasks.has_pending_pod:
            self._pending_since = None
            return
        if self._pending_since is None:
            self._pending_since = time.monotonic()
        if time.monotonic() - self._pending_since < SECONDS_PENDING_UNTIL_TOLD:
            return
        reason = self._pods.explain_waiting() or (
            "It may be pulling its image, or no node or quota may have room for it. "
            f"See `kubectl describe pods,workflows -l {RUN_LABEL}={self._run_id}`."
        )
        self._say_once(f"  The pod of {self._find_last_stage(tasks)} has not started. {reason}")

    def _find_verdict(self, tasks: Tasks) -> str | None:
        """Returns the gate's verdict, or None if it reached none or no source has it."""
        for verdict in ("block", "inconclusive"):
            if tasks.has_started(f"verdict-{verdict}"):  # The pipeline starts that task only on this verdict.
                return verdict
        if tasks.has_started("register"):
            return "pass"
        return step_logs.find_verdict(self._read_log(tasks, "gate"))

    def _explain_termination(self, tasks: Tasks) -> SureError:
        message = f"The run was terminated in {self._find_last_stage(tasks)}"
        if tasks.last_pod_never_ran:
            message += ", whose pod had not started. No node or quota may have had room for it"
        return SureError(f"{message}. See {self._link}")

    def _explain_failure(self, tasks: Tasks, state: str, verdict: str | None) -> SureError:
        """Returns the error for a run that ended neither with a pass, nor with another verdict, nor on request."""
        for task, stage in _STAGE_BY_TASK.items():
            if tasks.get_state(f"{task}-driver") == "FAILED":
                path = [*self._package.find_parents(task), f"{task}-driver"]
                log = self._runs.read_log(self._run_id, tasks.list_pod_names(path, _DRIVER_TEMPLATE))
                cause = "Kubeflow could not prepare its pod. Check the run's parameters, and the artifact store."
                return self._build_stage_error(stage, [cause, _describe_end(log or "")])
            if tasks.get_state(task) == "FAILED":
                return self._explain_failed_task(tasks, task)

        # The list of tasks is out of date, but the logs are not.
        for task in _STAGE_BY_TASK:
            if tasks.get_state(task) != "SUCCEEDED" and step_logs.find_error(self._read_log(tasks, task)):
                return self._explain_failed_task(tasks, task)
        if verdict == "pass":
            return SureError(
                f"The model passed, but the run ended as {state}. See `sure models list`, and {self._link}"
            )
        return SureError(
            f"The run ended as {state}, and its verdict is unknown: neither Kubeflow's list of tasks nor the steps' "
            f"logs show one. See {self._link}"
        )

    def _explain_failed_task(self, tasks: Tasks, task: str) -> SureError:
        stage = _STAGE_BY_TASK[task]
        log = self._read_log(tasks, task)
        error = step_logs.find_error(log)
        kill = self._pods.explain_kill(stage)
        if error is None or error.message.startswith("Interrupted"):
            kill = kill or self._explain_deadline(tasks, task)
        if kill:
            return self._build_stage_error(stage, [kill])
        if error:
            return self._build_stage_error(stage, [error.message], error.exit_code)
        return self._build_stage_error(stage, [_describe_end(log)])

    def _explain_deadline(self, tasks: Tasks, task: str) -> str | None:
        """Returns a message if the run's last pod ran for about as long as this task may."""
        deadline = self._package.get_deadline(task)
        seconds = tasks.measure_last_pod()
        if seconds is None or seconds < _SHARE_OF_DEADLINE_SEEN * deadline:
            return None
        return f"Its pod ran out of time after {format_duration(deadline)}. Allow more, with --step {task}.hours=N."

    def _build_stage_error(self, stage: str, causes: list[str], exit_code: int = 1) -> SureError:
        cause = " ".join(causes)
        return error_for_exit_code(exit_code, f"The stage {stage} failed. {cause}\nSee {self._link}")

    def _read_log(self, tasks: Tasks, task: str) -> str:
        """Returns the log of a task's last pod, or "" if it cannot be read."""
        path = [*self._package.find_parents(task), task, "executor"]
        log = self._runs.read_log(self._run_id, tasks.list_pod_names(path, self._package.name_pod_template(task)))
        # A gateway in front of the API may not pass requests for logs on.
        return log or self._pods.read_log(_STAGE_BY_TASK[task]) or ""

    def _find_last_stage(self, tasks: Tasks) -> str:
        started = [stage for task, stage in _STAGE_BY_TASK.items() if tasks.has_started(task)]
        return started[-1] if started else "resolve"

    def _say_once(self, line: str) -> None:
        if line not in self._shown:
            self._shown.add(line)
            say(line)


def _describe_end(log: str) -> str:
    if not log.strip():
        return "Its log could not be read."
    return f"Its log ends:\n{step_logs.quote_end(log)}"
