"""The stand-in for the Kubeflow Pipelines server takes only what the real API has."""

import pytest
import requests

from tests.support.kfp_api import KubeflowServer


@pytest.mark.parametrize(
    ("path", "body", "status"),
    [
        ("runs?namespace=team", {"display_name": "a", "runtime_config": {"parameters": {"gpus": 1}}}, 200),
        ("jobs", {"display_name": "a"}, 400),
        ("runs?team=a", {"display_name": "a"}, 400),
        ("runs", {"name": "a"}, 400),
        ("runs", {"display_name": 1}, 400),
        ("runs", {"runtime_config": {"params": {}}}, 400),
        ("runs", {"state": "DONE"}, 400),
    ],
)
def test_the_stand_in_refuses_what_the_api_does_not_have(path, body, status):
    with KubeflowServer() as server:
        assert requests.post(f"{server.url}/apis/v2beta1/{path}", json=body).status_code == status
