"""Reaching the server: the namespace, the token, and the message when that fails."""

from tests.integration.cluster_commands.commands import IMAGE, submit
from tests.support.driving import sure
from tests.support.needs import free_port
from tests.support.servers import LoopbackServer


def test_the_namespace_and_the_token_reach_the_server(kubeflow):
    assert submit(kubeflow, "--namespace", "team", "--token", "secret").code == 0

    [experiment] = kubeflow.objects["experiments"]
    assert experiment["namespace"] == "team"
    assert kubeflow.authorization == "Bearer secret"


def test_a_refused_token_is_named(kubeflow):
    kubeflow.error_status = 401

    assert "Check --token" in submit(kubeflow).err


def test_a_login_page_is_not_taken_for_kubeflow():
    with LoopbackServer(lambda *_: (200, {}, b"<html>Log in</html>")) as proxy:
        assert "did not answer as Kubeflow" in submit(proxy).err


def test_a_server_that_is_not_there_is_named():
    result = sure("submit", "--endpoint", f"http://127.0.0.1:{free_port()}", "--image", IMAGE)

    assert result.code == 1
    assert "Cannot reach Kubeflow Pipelines" in result.err
