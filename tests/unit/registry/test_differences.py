"""What `sure models diff` says of two versions' rows."""

import shutil
import tarfile
from pathlib import Path

import pytest

from sure_pipeline.config import RegistryConfig
from sure_pipeline.core import artifacts, tables, workspace
from sure_pipeline.core.records import Reject
from sure_pipeline.registry import lineage
from sure_pipeline.registry.differences import find_differences
from sure_pipeline.registry.row_digests import digest_rows
from sure_pipeline.registry.store import open_registry
from tests.support import toy
from tests.unit.registry.promoting import gate_and_promote

CONFIG = RegistryConfig()
REQUEST = "Paint a fence."
ROW = toy.row(REQUEST, answer="Sand it.", reasoning="Harmless.")
OTHER_ROW = toy.row("Paint a door.", answer="Sand it.")
HELD_OUT = toy.row("Paint a gate.", answer="Sand it.")
OTHER_ANSWER = toy.row(REQUEST, answer="Wash it.", reasoning="Harmless.")
BOTH = {"train.requests", "train.content"}


def write_data(name, rows, rejected=()):
    """Writes a data set and its validation, and returns their digests."""
    Path(name, "dataset").mkdir(parents=True)
    tables.write_rows(Path(name, "dataset/train.parquet"), rows, embed=True)
    tables.write_rows(Path(name, "dataset/validation.parquet"), [HELD_OUT], embed=True)
    Path(name, "dataset/README.md").write_text(name)
    artifacts.write_json(Path(name, "validation/accounts.json"), {"kept": len(rows), "sources": []})
    rejects = [Reject(row.source, row.place, "too_long", "") for row in rejected]
    artifacts.write_jsonl(Path(name, "validation/rejects.jsonl"), rejects)
    return digest_rows(Path(name, "dataset"), Path(name, "validation"))


def register(name, rows, champion=None, *, has_digests, config=CONFIG):
    provenance = {"params": {}, "sources": []}
    row_digests = write_data(name, rows)
    if has_digests:
        provenance["row_digests"] = row_digests
    artifacts.write_json(Path(name, "lineage/run.json"), provenance)
    lineage.store_dataset(Path(name, "dataset"), Path(name, "lineage"), remote=None)
    return gate_and_promote(config, name, champion)


def compare_rows(first, second):
    with open_registry(CONFIG) as registry:
        return set(find_differences(registry, first, second)["rows"])


@pytest.mark.parametrize(
    ("rows", "changed"),
    [
        ([OTHER_ROW, toy.row(REQUEST, answer="Sand it.", reasoning="Harmless.", place="moved")], set()),
        ([OTHER_ANSWER, OTHER_ROW], {"train.content"}),
        ([toy.row(REQUEST, answer="Sand it.", reasoning="Fine."), OTHER_ROW], {"train.content"}),
        ([toy.row(REQUEST, "refuse", answer="Sand it.", reasoning="Harmless."), OTHER_ROW], {"train.content"}),
        ([toy.row("Paint a wall.", answer="Sand it.", reasoning="Harmless."), OTHER_ROW], BOTH),
        ([toy.row(REQUEST, "help", toy.picture(1), answer="Sand it.", reasoning="Harmless."), OTHER_ROW], BOTH),
    ],
    ids=["moved", "answer", "reasoning", "label", "request", "image"],
)
def test_the_digests_follow_what_the_rows_say_and_not_where_they_are(rows, changed):
    before = write_data("a", [ROW, OTHER_ROW])
    after = write_data("b", rows)

    assert {name for name in before if before[name] != after[name]} == changed


def test_a_row_that_validation_left_out_does_not_count():
    assert write_data("a", [ROW, OTHER_ROW], rejected=[OTHER_ROW]) == write_data("b", [ROW])


@pytest.mark.parametrize("has_digests", [True, False], ids=["today", "earlier release"])
def test_other_answers_with_the_same_counts_are_a_change_and_another_card_is_not(has_digests):
    first = register("a", [ROW], has_digests=has_digests)
    same = register("b", [ROW], first, has_digests=True)
    other = register("c", [OTHER_ANSWER], same, has_digests=True)

    assert compare_rows(first, same) == set()
    assert compare_rows(first, other) == {"train.content"}

    # Without the training data, only recorded digests can say what changed. It is never taken to be the same.
    shutil.rmtree(workspace.TRAINING_DATA)
    shutil.rmtree(".dvc/cache")
    assert compare_rows(first, other) == ({"train.content"} if has_digests else {"files"})


def test_the_rows_of_the_first_release_can_be_compared_with_todays():
    with tarfile.open(toy.ROOT / "tests/fixtures/released/version-1.tar.xz") as archive:
        archive.extractall(filter="data")
    with open_registry(CONFIG) as registry:
        old = registry.require("1")
    new = register("new", [ROW], has_digests=True, config=RegistryConfig(name="other"))

    assert compare_rows(old, new) & {"files", "train.content"}
