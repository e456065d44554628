"""Reads what the Kubeflow Pipelines API says of a run's tasks.

The API lists the *nodes* of Argo, the engine that runs the pipeline. A task such as `train` has a node of that name,
and before it one named `train-driver`, whose pod prepares the task's own. Each attempt at a node is another node, as in
`train(0)`. The list stops changing once a run's record passes 1 MB, so it may be out of date. The run's state never is.
"""

import re
from collections.abc import Sequence
from typing import Any

_POD_ATTEMPT = re.compile(r"executor\(\d+\)")  # The node of a task's own pod.
_FNV_OFFSET = 0x811C9DC5
_FNV_PRIME = 0x01000193


class Tasks:
    """One reply about a run.

    Args:
        run: The API's run.
        spec_name: The name in the compiled pipeline, with which that of Argo's workflow starts.
    """

    def __init__(self, run: Any, spec_name: str) -> None:
        details = run.run_details.task_details if run.run_details else None
        # An entry with no name is a record of Kubeflow's cache, and one with no state is a node that never started.
        self._nodes = [node for node in details or () if node.display_name and node.state]
        self._node_ids = {child.pod_name for node in self._nodes for child in node.child_tasks or ()}
        self._workflow = None
        for node in self._nodes:
            if re.fullmatch(rf"{re.escape(spec_name)}-[a-z0-9]+", node.display_name):
                self._workflow = node.display_name

    def get_state(self, name: str) -> str | None:
        """Returns the state of a task or a driver, such as RUNNING or FAILED. Returns None if it has not started."""
        for node in self._nodes:
            if node.display_name == name and node.state != "SKIPPED":
                return str(node.state)
        return None

    def has_started(self, task: str) -> bool:
        """Returns whether a task, or the driver before it, has started."""
        return self.get_state(f"{task}-driver") is not None or self.get_state(task) is not None

    @property
    def has_pending_pod(self) -> bool:
        """Whether any pod has yet to be scheduled, or to pull its image."""
        return any(node.state == "PENDING" for node in self._nodes)

    @property
    def last_pod_never_ran(self) -> bool:
        """Whether the latest pod of any task was seen waiting to start, and never running."""
        last = self._find_last_pod()
        if last is None:
            return False
        states = [entry.state for entry in last.state_history or ()]
        return "PENDING" in states and "RUNNING" not in states

    def measure_last_pod(self) -> float | None:
        """Returns the seconds for which the latest pod of any task ran, without its wait for a node.

        Returns None if it was never seen running, or has not ended.
        """
        last = self._find_last_pod()
        if last is None or not last.end_time:
            return None
        for entry in last.state_history or ():
            if entry.state == "RUNNING":
                return float((last.end_time - entry.update_time).total_seconds())
        return None

    def _find_last_pod(self) -> Any:
        pods = [node for node in self._nodes if _POD_ATTEMPT.fullmatch(node.display_name) and node.start_time]
        return max(pods, key=lambda node: node.start_time, default=None)

    def list_pod_names(self, path: Sequence[str], template: str) -> list[str]:
        """Returns the names under which the API may have a pod's log: the pod's own, and its node's id.

        Argo derives both from the node's full name, so they are known even for a pod that the list lacks.

        Args:
            path: The names of the nodes that lead to the pod, as in `root`, `train`, `executor`.
            template: The name of the pod's template in Argo's workflow.
        """
        if self._workflow is None:
            return []
        # As installed, Kubeflow gives every node retries. Without that setting, only a task's own pod has them.
        all_have_attempts = self.get_state(f"{self._workflow}(0)") is not None
        full_name = self._add_last_attempt(self._workflow, has_attempts=all_have_attempts)
        for name in path:
            has_attempts = all_have_attempts or name == "executor"
            full_name = self._add_last_attempt(f"{full_name}.{name}", has_attempts=has_attempts)
        number = _hash_name(full_name)
        return [f"{self._workflow}-{template}-{number}", f"{self._workflow}-{number}"]

    def _add_last_attempt(self, full_name: str, *, has_attempts: bool) -> str:
        """Returns the full name of a node's last known attempt."""
        if not has_attempts:
            return full_name
        attempt = 0
        while self._is_listed(f"{full_name}({attempt + 1})"):
            attempt += 1
        return f"{full_name}({attempt})"

    def _is_listed(self, full_name: str) -> bool:
        return f"{self._workflow}-{_hash_name(full_name)}" in self._node_ids


def _hash_name(full_name: str) -> int:
    """Returns the 32-bit FNV-1a hash, which Argo uses for a node's id."""
    number = _FNV_OFFSET
    for byte in full_name.encode():
        number = ((number ^ byte) * _FNV_PRIME) % 2**32
    return number
