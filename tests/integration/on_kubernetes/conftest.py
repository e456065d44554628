"""A test that takes `cluster` runs against a real kube-apiserver with Kubeflow's CRDs and our manifests."""

import pytest
import yaml

from tests.integration.on_kubernetes.api_server import ADMIN, JOBS, OWNER, build_manifests, create, make_profile
from tests.support import services
from tests.support.needs import shared


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    definitions = [yaml.load(file.read_text(), yaml.CSafeLoader) for file in shared("kubeflow/crds").glob("*.yaml")]
    with services.kube_apiserver(tmp_path_factory.mktemp("kube")) as session:
        for body in definitions:
            create(session, body, ADMIN)
        make_profile(session)
        services.eventually(lambda: session.get(f"{session.url}/{JOBS}", headers=OWNER).ok)
        for body in build_manifests(tmp_path_factory.mktemp("base"), "base"):
            create(session, body)
        yield session
