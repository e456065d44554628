"""A run's tasks and logs, in the form in which Kubeflow Pipelines 2.17 reports those of its engine, Argo."""

from datetime import UTC, datetime, timedelta


def node_number(full_name):
    """Returns the FNV-1a hash, by which Argo names a node."""
    number = 2166136261
    for byte in full_name.encode():
        number = (number ^ byte) * 16777619 & 0xFFFFFFFF
    return number


def crash_log(printed, exit_code=1):
    """Returns the log of a step that printed this and failed, between the lines of the executor, launcher and Argo."""
    launcher_lines = "I0102 07:18:54.000000 21 launcher_v2.go:150] publish success.\n" * 8
    return (
        '[KFP Executor 2027-01-02 07:18:50,000 INFO]: Got executor_input:\n{\n    "inputs": {}\n}\n'
        f"{printed}\n{launcher_lines}"
        f"F0102 07:18:54.000000 21 main.go:58] failed to execute component: exit status {exit_code}\n"
        'time="2027-01-02T07:18:55.000Z" level=info msg="sub-process exited" argo=true error="<nil>"\n'
        "Error: exit status 1\n"
    )


def failure_log(message, exit_code):
    """Returns the log of a step that ended with one of our errors."""
    return crash_log(f"Error: a library's.\nError: {message}\nEnded with exit status {exit_code}.", exit_code)


class Workflow:
    """One run. As on a stock server, every node has a child for each attempt, and lists only its children's ids.

    Attributes:
        logs: Each pod's log, by the pod's name.
        is_frozen: Whether `reply` has stopped showing new nodes, as it does once a workflow is compressed.
    """

    def __init__(self, spec_name="sure-retrain"):
        self.name = f"{spec_name}-x7k2p"
        self.logs = {}
        self.is_frozen = False
        self._clock = datetime(2027, 1, 2, tzinfo=UTC)
        self._nodes = [{"execution_id": "7"}]  # The cache's entries have no name and no state.
        self._add(self.name, self.name, ["RUNNING"])

    def add_task(self, task, state="SUCCEEDED", log="", *, groups=(), attempts=1, seconds=5):
        """Adds a task's driver and its pod.

        Args:
            task: Its name.
            state: That of its last pod, which has the log.
            log: What that pod printed.
            groups: The conditions that the task is in.
            attempts: How many pods it has had. The earlier ones were lost.
            seconds: How long the last one took.
        """
        self.add_driver(task, groups=groups)
        full_name = f"{self._parent(groups)}.{task}"
        self._add(full_name, task, ["RUNNING" if state == "PENDING" else state])
        states = ["FAILED"] * (attempts - 1) + [state]
        number = self._add(f"{full_name}(0).executor", "executor", states, seconds)
        self.logs[f"{self.name}-metadata-0-2-retry-system-container-impl-{number}"] = log

    def add_driver(self, task, state="SUCCEEDED", log="", *, groups=()):
        """Adds the pod that prepares a task."""
        number = self._add(f"{self._parent(groups)}.{task}-driver", f"{task}-driver", [state])
        self.logs[f"{self.name}-system-container-driver-{number}"] = log

    def reply(self, state):
        """Returns the fields of the API's run."""
        return {"state": state, "run_details": {"task_details": list(self._nodes)}}

    def _parent(self, groups):
        return ".".join(f"{name}(0)" for name in (self.name, "root", *groups))

    def _add(self, full_name, name, states, seconds=5):
        """Adds a node with an attempt in each of these states, and returns the number in the last one's id."""
        numbers = [node_number(f"{full_name}({attempt})") for attempt in range(len(states))]
        if self.is_frozen:
            return numbers[-1]
        children = [{"pod_name": f"{self.name}-{number}"} for number in numbers]
        self._nodes.append({"display_name": name, "state": states[-1].replace("PENDING", "RUNNING")})
        self._nodes[-1]["child_tasks"] = children
        for attempt, state in enumerate(states):
            node = {"display_name": f"{name}({attempt})", "state": state, "start_time": self._clock.isoformat()}
            self._clock += timedelta(hours=5)  # It waits for a node.
            if state != "PENDING":
                node["state_history"] = [{"state": "RUNNING", "update_time": self._clock.isoformat()}]
            self._clock += timedelta(seconds=seconds)
            if state in ("SUCCEEDED", "FAILED"):
                node["end_time"] = self._clock.isoformat()
            self._nodes.append(node)
        return numbers[-1]
