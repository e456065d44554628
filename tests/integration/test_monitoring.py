"""The stages' metrics reach Prometheus and raise its alerts, and can never change how a run ends."""

import json
import re
import subprocess

import pytest
import requests

from sure_pipeline.core import metrics
from sure_pipeline.core.errors import BlockedError, InputError
from tests.support import services, toy
from tests.support.driving import run_stages
from tests.support.needs import free_port, program

pytestmark = pytest.mark.slow
MONITORING = toy.ROOT / "manifests/monitoring"


def test_the_alert_rules_pass_their_own_tests():
    rule_tests = toy.ROOT / "tests/fixtures/alerts.yaml"

    result = subprocess.run([program("promtool"), "test", "rules", rule_tests], capture_output=True)

    assert result.returncode == 0, result.stdout.decode() + result.stderr.decode()


def test_rules_and_dashboard_name_only_metrics_that_exist():
    for file in MONITORING.iterdir():
        metric_names = re.findall(r"\bsure_(\w+)", file.read_text())
        assert set(metric_names) <= set(metrics.HELP)


def query(server, expression):
    reply = requests.get(f"{server}/api/v1/query", {"query": expression}, timeout=5)
    return reply.json()["data"]["result"]


def list_empty_panels(server):
    """Returns the titles of the dashboard's panels that have no data."""
    titles = []
    for panel in json.loads((MONITORING / "dashboard.json").read_text())["panels"]:
        expressions = [target["expr"].replace("$pipeline", "sure") for target in panel["targets"]]
        if not any(query(server, expression) for expression in expressions):
            titles.append(panel["title"])
    return titles


def test_a_block_and_then_a_failure_each_raise_their_own_alert(workspace, monkeypatch, tmp_path_factory):
    with services.prometheus(tmp_path_factory.mktemp("prometheus"), MONITORING / "alerts.yaml") as (gateway, server):
        monkeypatch.setenv("SURE_PUSHGATEWAY", gateway)

        # A blocked run raises only its own alert, and fills each panel that is not about a pass.
        with pytest.raises(BlockedError):
            run_stages("train={engine: torch, epochs: 0.1, learning_rate: 0}")
        services.eventually(lambda: query(server, 'sure_stage_exit_code{stage="register"} == 3'))
        services.eventually(lambda: query(server, 'ALERTS{alertname="SureBlocked", alertstate="firing"}'))
        assert not query(server, 'ALERTS{alertname=~"SureFailed|SureStalled|SureInconclusive"}')
        assert list_empty_panels(server) == ["Registered version", "Since the last pass"]

        # A failed stage raises another, and keeps the time of its last success.
        with pytest.raises(InputError):
            run_stages("train.epochs=-1")
        services.eventually(lambda: query(server, 'ALERTS{alertname="SureFailed", stage="resolve"}'))
        assert query(server, 'sure_stage_last_success_timestamp_seconds{stage="resolve"}')


def test_values_are_published_while_a_stage_runs(monkeypatch, tmp_path):
    monkeypatch.setattr(metrics, "_SECONDS_BETWEEN_WRITES", 0.01)
    stage = metrics.Metrics("train")
    with stage.published():
        stage.set("train_loss", 0.5)
        assert services.eventually(lambda: "} 0.5\n" in (tmp_path / ".sure/metrics/train.prom").read_text())


def test_a_dead_gateway_and_an_unwritable_file_change_no_outcome(monkeypatch, capsys, tmp_path):
    monkeypatch.setenv("SURE_PUSHGATEWAY", f"127.0.0.1:{free_port()}")
    (tmp_path / ".sure").write_text("a file, where a folder should be")
    with metrics.Metrics("gate").published():
        pass
    with pytest.raises(BlockedError), metrics.Metrics("register").published():
        raise BlockedError("Blocked.")
    assert capsys.readouterr().err.count("The run goes on") == 4
