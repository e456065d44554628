"""What a version's lineage says of the workspace's commit."""

import subprocess
from pathlib import Path

import pytest

from sure_pipeline.core import artifacts
from sure_pipeline.core.git import GitState, read_git_state
from tests.support.repositories import commit_all


@pytest.fixture
def commit():
    Path("params.yaml").write_text("old")
    return commit_all()


def test_outside_git_and_before_the_first_commit_there_is_none(monkeypatch):
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(Path.cwd().parent))
    assert read_git_state() is None

    subprocess.run(["git", "init", "-q"], check=True)
    assert read_git_state() is None


def test_without_git_there_is_none(commit, monkeypatch):
    monkeypatch.setenv("PATH", "")

    assert read_git_state() is None


@pytest.mark.parametrize(
    ("file", "dirty"),
    [
        ("params.yaml", True),
        ("data/new.jsonl", True),
        ("dvc.lock", False),
        ("artifacts/gate/metrics.json", False),
        (".sure/run.lock", False),
        (".dvc/config", False),
    ],
)
def test_only_a_file_that_no_run_writes_makes_the_tree_dirty(commit, file, dirty):
    artifacts.write_atomically(Path(file), b"new")

    assert read_git_state() == GitState(commit=commit, dirty=dirty)


def test_a_workspace_that_its_repository_ignores_is_dirty(monkeypatch):
    Path(".gitignore").write_text("/workspace\n")
    artifacts.write_atomically(Path("workspace/params.yaml"), b"")
    commit = commit_all()
    monkeypatch.chdir("workspace")

    assert read_git_state() == GitState(commit=commit, dirty=True)
