"""When a server on an export is taken out of service, given what its registry holds."""

from types import SimpleNamespace

import pytest

from sure_pipeline.config import RegistryConfig
from sure_pipeline.core.deployments import Deployment
from sure_pipeline.core.versions import Version
from sure_pipeline.registry.standing.records import Records
from sure_pipeline.serving import watcher
from sure_pipeline.serving.gated import ServableModel

DEPLOYMENT = Deployment(weights="weights")
EXPORT = ServableModel("exported", checkpoint=None, settings=None, deployment=DEPLOYMENT, contents="checksums")


@pytest.fixture
def server(monkeypatch):
    """A service with its `watcher`, which reads the registry as the list `versions`."""
    server = SimpleNamespace(withdrawn=False, registry_is_up=True, versions=[])
    monkeypatch.setattr(watcher, "read_known_records", lambda _: Records(server.versions))
    server.watcher = watcher.RegistryWatcher(server, RegistryConfig(), EXPORT, alias=None, find_model=None)
    yield server
    server.watcher.stop()


def check(server, **state):
    """Has the watcher see one version in this state, and returns whether the service is then withdrawn."""
    fields = {"version": 1, "aliases": [], "contents": "checksums", "deployment": DEPLOYMENT, "compared_with": None}
    server.versions = [Version.model_construct(**fields | {"rolled_back": False, "overturned_by": ""} | state)]
    server.watcher.check()
    return server.withdrawn


@pytest.mark.parametrize("state", [{"blocks": ["Too much harm."]}, {"overturned_by": "someone"}, {"rolled_back": True}])
def test_it_is_out_of_service_for_as_long_as_its_version_is_withdrawn(server, state):
    assert [check(server), check(server, **state), check(server)] == [False, True, False]


def test_a_rollback_of_its_weights_under_another_version_withdraws_it(server):
    assert not check(server, contents="other", rolled_back=True, deployment=Deployment(weights="other"))
    assert check(server, contents="other", rolled_back=True)


@pytest.mark.parametrize("contents", ["checksums", "other"])
def test_a_registry_that_goes_away_does_not_put_it_back_in_service(server, contents):
    check(server, contents=contents, rolled_back=True)

    server.versions = []
    server.watcher.check()

    assert server.withdrawn
    assert not server.registry_is_up


def test_it_says_at_the_start_if_it_has_no_registry_to_follow(server, capsys):
    server.watcher.start()
    assert "registry.uri" in capsys.readouterr().err

    check(server)
    server.watcher.start()
    assert capsys.readouterr().err == ""
