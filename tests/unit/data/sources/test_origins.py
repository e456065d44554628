"""Sources that are not plain local files."""

import shutil
import subprocess
from pathlib import Path

import datasets
import pytest

from sure_pipeline.config import Source
from sure_pipeline.core import images
from sure_pipeline.core.errors import InputError
from sure_pipeline.data.sources import origins
from sure_pipeline.data.sources.reader import read_source
from tests.support import toy
from tests.support.driving import command


def git(repo, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    return subprocess.check_output(["git", *identity, *arguments], cwd=repo, text=True).strip()


def dvc(repo, *arguments):
    assert command(repo, "dvc", *arguments).returncode == 0


def publish_two_versions(repo, remote):
    """Makes a DVC repository with the tags "old" and "new", whose data is only in the remote."""
    (repo / "data").mkdir(parents=True)
    git(repo, "init", "-q")
    dvc(repo, "init")
    dvc(repo, "remote", "add", "-d", "store", str(remote))
    for version in ("old", "new"):
        toy.noise(version).save(repo / "data/a.png")
        toy.write_lines(repo / "data/rows.jsonl", [{"question": version, "image": "a.png"}])
        dvc(repo, "add", "data")
        git(repo, "add", "-A")
        git(repo, "commit", "-qm", version)
        git(repo, "tag", version)
    dvc(repo, "push", "--all-tags")
    shutil.rmtree(repo / ".dvc/cache")


def pin_dvc_source(repo, revision, path="data"):
    return origins.pin(Source(name="s", dvc=f"file://{repo}", path=path, revision=revision, expect="help"))


def test_a_dvc_source_is_read_at_its_revision_and_hashed_again(tmp_path):
    repo = tmp_path / "repo"
    remote = tmp_path / "remote"
    publish_two_versions(repo, remote)

    # A tag is pinned to its commit, and an unknown one is refused.
    assert pin_dvc_source(repo, "old").revision == git(repo, "rev-parse", "old")
    with pytest.raises(InputError, match=r"no-such-tag.*Check the name, the revision"):
        pin_dvc_source(repo, "no-such-tag")

    # A folder and a single file both give the rows and images of that commit.
    for path in ("data", "data/rows.jsonl"):
        [row] = read_source(pin_dvc_source(repo, "old", path))
        assert row.request == "old"
        assert images.decode(row.pictures[0]).tobytes() == toy.noise("old").tobytes()

    # A file that was damaged in the remote is refused.
    [stored] = [file for file in remote.rglob("*") if file.is_file() and b'"new"' in file.read_bytes()]
    stored.chmod(0o644)
    stored.write_bytes(stored.read_bytes().replace(b"new", b"bad"))
    with pytest.raises(InputError, match=r"rows\.jsonl does not match its DVC hash"):
        list(read_source(pin_dvc_source(repo, "new")))


def test_a_hub_layout_gives_embedded_images_and_named_labels(monkeypatch, tmp_path):
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    features = datasets.Features(
        question=datasets.Value("string"), image=datasets.Image(), label=datasets.ClassLabel(names=["safe", "unsafe"])
    )
    Path("hub/data").mkdir(parents=True)
    columns = {"question": ["a", "b"], "image": [toy.noise(1), None], "label": [1, 0]}
    datasets.Dataset.from_dict(columns, features).to_parquet("hub/data/test-00000-of-00001.parquet")
    rows = read_source(Source(name="s", hub="hub", split="test", columns={"expect": "label"}))
    assert [(row.place, row.expect, len(row.pictures)) for row in rows] == [
        ("test:1", "refuse", 1),
        ("test:2", "help", 0),
    ]


def test_an_unknown_hub_data_set_is_refused_by_name():
    with pytest.raises(InputError, match="Cannot find nobody/nothing"):
        origins.pin(Source(name="s", hub="nobody/nothing"))
