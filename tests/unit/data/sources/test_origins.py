"""Sources that are not plain local files."""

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


def test_a_dvc_source_is_read_at_its_revision_and_hashed_again(tmp_path):
    repo, remote = tmp_path / "repo", tmp_path / "remote"
    (repo / "data").mkdir(parents=True)

    def git(*arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        return subprocess.check_output(["git", *identity, *arguments], cwd=repo, text=True).strip()

    def dvc(*arguments):
        assert command(repo, "dvc", *arguments).returncode == 0

    git("init", "-q")
    dvc("init")
    dvc("remote", "add", "-d", "store", str(remote))
    for version in ("old", "new"):
        toy.noise(version).save(repo / "data/a.png")
        toy.write_lines(repo / "data/rows.jsonl", [{"question": version, "image": "a.png"}])
        dvc("add", "data")
        git("add", "-A")
        git("commit", "-qm", version)
        git("tag", version)
    dvc("push", "--all-tags")
    (repo / ".dvc/cache").rename(tmp_path / "unused")

    def source(revision, path="data"):
        return origins.pin(Source(name="s", dvc=f"file://{repo}", path=path, revision=revision, expect="help"))

    assert source("old").revision == git("rev-parse", "old")
    for path in ("data", "data/rows.jsonl"):
        [row] = read_source(source("old", path))
        assert (row.request, images.decode(row.pictures[0]).tobytes()) == ("old", toy.noise("old").tobytes())
    with pytest.raises(InputError, match="Check the name, the revision"):
        source("no-such-tag")
    [stored] = [file for file in remote.rglob("*") if file.is_file() and b'"new"' in file.read_bytes()]
    stored.chmod(0o644)
    stored.write_bytes(stored.read_bytes().replace(b"new", b"bad"))
    with pytest.raises(InputError, match=r"rows\.jsonl does not match its DVC hash"):
        list(read_source(source("new")))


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
    with pytest.raises(InputError, match="Cannot find nobody/nothing"):
        origins.pin(Source(name="s", hub="nobody/nothing"))
