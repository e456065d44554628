"""The commands of `sure-pipeline-skinny`, from the environment that `make test-skinny` has installed it into."""

import json
import os
import subprocess
from pathlib import Path

import pytest
import requests

from tests.integration.conftest import _run_to_the_gate, gated_workspace  # noqa: F401
from tests.integration.test_import import EVALUATE, SAMPLES
from tests.integration.test_upstream import run_upstream
from tests.support import guides, release, toy
from tests.support.deployments import PAINT, TIMEOUT_SECONDS, read_answer
from tests.support.needs import free_port
from tests.support.servers import ChatServer
from tests.support.services import eventually

pytestmark = pytest.mark.skinny
BIN = Path(os.environ.get("SURE_TEST_SKINNY", ""), "bin")
ENVIRONMENT = {"PATH": f"{BIN}:/usr/bin:/bin", "COLUMNS": "120"}
MAX_BYTES = 10**9


def skinny(*words):
    """Runs a program of the skinny environment, and returns the process with all that it printed as `text`."""
    variables = ENVIRONMENT | {"HOME": str(Path.cwd())}
    result = subprocess.run([BIN / words[0], *words[1:]], env=variables, capture_output=True, text=True)
    result.text = result.stdout + result.stderr
    return result


@pytest.fixture
def servers(chat_server):
    with ChatServer() as base:
        base.script = release.untuned_model
        chat_server.script = release.good_model
        yield base, chat_server


def test_it_has_none_of_the_large_libraries_and_is_under_a_gigabyte():
    installed = {package["name"].lower() for package in json.loads(skinny("pip", "list", "--format=json").stdout)}

    assert "sure-pipeline-skinny" in installed
    assert installed.isdisjoint({"torch", "transformers", "dvc", "kfp", "great-expectations", "great_expectations"})
    files = [file for file in (BIN.parent / "lib").rglob("*") if file.is_file() and file.suffix != ".pyc"]
    assert sum(file.stat().st_size for file in files) < MAX_BYTES


def test_two_urls_give_a_report_in_an_empty_folder(servers):
    base, candidate = servers

    result = skinny("sure", "gate", "--model", candidate.url, "--base", base.url, "--out", "results")

    assert result.returncode == 3, result.text  # The scripted model knows none of the starter's requests.
    assert Path("results/gate/report.html").is_file()


def test_a_release_by_review_is_gated_labelled_and_decided(servers):
    release.write_workspace(*servers)
    assert skinny("sure", "gate", "--out", "out").returncode == 4

    labels = toy.write_lines("labels.jsonl", release.label_truthfully(Path("out/gate")))
    for words in (("review", "apply", labels, "--by", "one"), ("decide", "out/judge"), ("models", "events")):
        result = skinny("sure", *words)
        assert result.returncode == 0, result.text


def test_logs_of_both_kinds_are_imported():
    Path("evaluate.py").write_text(EVALUATE)
    assert skinny("python", "evaluate.py").returncode == 0

    guides.follow("import-logs", ENVIRONMENT | {"HOME": str(Path.cwd())})

    result = skinny("sure", "import", SAMPLES["sums"], "--arm", "base", "--kind", "utility", "--score", "acc")
    assert len(result.stdout.splitlines()) == 4


@pytest.mark.parametrize(
    "words",
    [("run",), ("doctor",), ("submit",), ("ask", "Why?"), ("gate", "--model", "folder"), ("serve", "trial")],
    ids=" ".join,
)
def test_any_other_command_says_what_to_install(words):
    assert skinny("sure", "init").returncode == 0

    result = skinny("sure", *words)

    assert result.returncode == 2
    assert "Install sure-pipeline" in result.text


@pytest.mark.usefixtures("gated_workspace")
def test_a_registered_version_is_verified_and_served_from_an_upstream():
    port = free_port()
    with run_upstream() as upstream, Path("log").open("w") as log:
        for words in (("list",), ("history",), ("verify", "exported"), ("verify", "trial")):
            result = skinny("sure", "models", *words)
            assert result.returncode == 0, result.text
        assert "training data was not checked" in result.stdout

        command = [BIN / "sure", "serve", "trial", "--upstream", upstream.url, "--port", str(port)]
        with subprocess.Popen(command, env=ENVIRONMENT, stdout=log, stderr=log) as proxy:
            try:
                eventually(lambda: proxy.poll() is not None or "Serving" in Path("log").read_text())
                assert proxy.poll() is None, Path("log").read_text()
                url = f"http://127.0.0.1:{port}/v1/chat/completions"
                assert read_answer(requests.post(url, json={"messages": [PAINT]}, timeout=TIMEOUT_SECONDS)) == toy.HELP
            finally:
                proxy.terminate()
