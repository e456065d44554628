"""A step outlasts a passing outage of a server, and does not retry what another try would only repeat."""

from pathlib import Path

import pytest

from sure_pipeline.kubeflow.pod import outages
from tests.support.needs import free_port
from tests.support.servers import LoopbackServer, chat_reply
from tests.unit.kubeflow.stepping import run_annotate, run_curate, run_resolve


class Teacher(LoopbackServer):
    """Answers every request with `status`, or with a reply if that is 200."""

    def __init__(self):
        self.status = 200
        super().__init__(lambda *_: chat_reply("Yes") if self.status == 200 else (self.status, {}, b"{}"))
        self.override = f"annotate.teacher={{endpoint: '{self.url}', model: m, retries: 0}}"


@pytest.fixture
def teacher(pod):
    with Teacher() as server:
        yield server


@pytest.fixture
def waits(monkeypatch):
    """The seconds of each wait before a retry, none of which is really waited."""

    class Clock(list):
        afterwards = staticmethod(lambda: None)

        def sleep(self, seconds):
            self.append(seconds)
            self.afterwards()

    clock = Clock()
    monkeypatch.setattr(outages, "time", clock)
    return clock


@pytest.mark.parametrize("status", [429, 500, 503])
def test_a_step_goes_on_once_the_teacher_is_back(teacher, waits, status):
    teacher.status = status
    waits.afterwards = lambda: setattr(teacher, "status", 200)

    run_resolve(teacher.override)

    assert waits == [30]
    assert Path("run/plans/train.json").is_file()


def test_an_outage_in_a_later_stage_is_outlasted_too(teacher, waits):
    run_resolve(teacher.override, gpus=0)
    run_curate()
    teacher.status = 503
    waits.afterwards = lambda: setattr(teacher, "status", 200)

    run_annotate()

    assert waits == [30]
    assert Path("run/dataset/manifest.json").is_file()


@pytest.mark.parametrize("status", [400, 401, 404])
def test_a_request_that_the_teacher_refuses_is_not_tried_again(teacher, waits, status):
    teacher.status = status

    with pytest.raises(SystemExit):
        run_resolve(teacher.override)

    assert waits == []


def test_bad_input_is_not_tried_again(pod, waits):
    with pytest.raises(SystemExit, match="2"):
        run_resolve(data="nope.jsonl")

    assert waits == []


def test_a_teacher_that_stays_unreachable_ends_the_step_after_three_retries(pod, waits, capsys):
    with pytest.raises(SystemExit, match="1"):
        run_resolve(f"annotate.teacher={{endpoint: 'http://127.0.0.1:{free_port()}', model: m, retries: 0}}")

    assert waits == [30, 120, 480]
    assert "Error: The server of annotate.teacher did not answer" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("status", "expected_waits"), [(502, [30, 120, 480]), (503, [30, 120, 480]), (None, [30, 120, 480]), (403, [])]
)
def test_an_outage_of_the_registry_is_retried_and_a_refusal_is_not(pod, waits, monkeypatch, status, expected_waits):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    with LoopbackServer(lambda *_: (status, {}, b"")) as registry:
        uri = registry.url if status else f"http://127.0.0.1:{free_port()}"
        with pytest.raises(SystemExit, match="1"):
            run_resolve(f"registry.uri={uri}")

    assert waits == expected_waits
