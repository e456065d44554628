"""The oldest supported Kubeflow Pipelines server is sent only what it can parse."""

import pytest

from tests.integration.cluster_commands.commands import last_upload, parse_last_upload, submit
from tests.support import toy
from tests.support.kfp_api import find_parse_error
from tests.support.needs import tool_folder


@pytest.mark.parametrize(("version", "policy"), [("2.17.0", None), ("2.18.1", "POLICY_ON_ERROR")])
def test_only_a_server_that_knows_the_retry_policy_is_sent_one(kubeflow, version, policy):
    kubeflow.version = version

    assert submit(kubeflow).code == 0

    spec, _ = parse_last_upload(kubeflow)
    assert spec["root"]["dag"]["tasks"]["train"]["retryPolicy"].get("policy") == policy


@pytest.mark.slow
@pytest.mark.parametrize(
    "options", [(), ("--queue", "gpus", "--step=all.hours=2", "--step=curate.cpu=8", "--step=curate.disk=1Ti")]
)
def test_the_oldest_supported_server_can_parse_what_it_is_sent(kubeflow, options):
    oldest_messages = tool_folder("kfp-oldest")

    assert submit(kubeflow, *options).code == 0

    assert find_parse_error(last_upload(kubeflow), oldest_messages) is None


@pytest.mark.slow
@pytest.mark.parametrize("name", ["retrain", "release_gate", "checkpoint_gate", "register_gated"])
def test_the_oldest_supported_server_can_parse_the_compiled_pipeline(name):
    pipeline = (toy.ROOT / f"pipelines/{name}.yaml").read_text()

    assert find_parse_error(pipeline, tool_folder("kfp-oldest")) is None


@pytest.mark.slow
def test_the_oldest_supported_server_would_refuse_what_a_newer_one_is_sent(kubeflow):
    oldest_messages = tool_folder("kfp-oldest")
    kubeflow.version = "2.18.1"

    assert submit(kubeflow).code == 0

    assert '"policy"' in find_parse_error(last_upload(kubeflow), oldest_messages)
