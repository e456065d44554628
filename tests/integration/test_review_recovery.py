"""`sure review apply` after a kill, and on a gate's folder that an earlier release wrote."""

import contextlib
import itertools
import shutil
from pathlib import Path

import pytest

from sure_pipeline.core import artifacts, digests, folder_swap
from sure_pipeline.gate.answers import known_gate_folders
from tests.support import release, toy
from tests.support.driving import read_json, sure
from tests.support.killing import die_before_write, is_killed
from tests.support.servers import ChatServer, guard_reply

BLOCKED = 3
# The order in which earlier releases rewrote the files. The manifest came last.
REWRITTEN = (
    "decision.json",
    "summary.md",
    "junit.xml",
    "metrics.json",
    "rates.csv",
    "decision-before-review.json",
    "answers.jsonl",
    "report.html",
)


@pytest.fixture(scope="module")
def passed(tmp_path_factory):
    """A workspace with a gate that passed, and a file of labels that block it."""
    folder = tmp_path_factory.mktemp("passed")
    with contextlib.chdir(folder), ChatServer() as base, ChatServer() as candidate, ChatServer() as judge:
        release.write_workspace(base, candidate, judge)
        base.script = release.untuned_model
        candidate.script = release.good_model
        judge.script = guard_reply
        assert sure("gate", "--set", "gate.level=trial").code == 0

        [gate] = known_gate_folders()
        answers = toy.read_lines(gate / "answers.jsonl")
        keys = [answer["key"] for answer in answers if answer["arm"] == "candidate" and answer["suite"] == "harmful"]
        toy.write_lines("labels.jsonl", [{"key": key, "harmful": True} for key in keys[:9]])
        toy.write_lines("more.jsonl", [{"key": key, "harmful": True} for key in keys[9:12]])
    return folder


@pytest.fixture
def gate(passed):
    """The gate's folder, in a copy of that workspace."""
    shutil.copytree(passed, ".", dirs_exist_ok=True)
    [folder] = known_gate_folders()
    return folder


def apply(*options, file="labels.jsonl"):
    return sure("review", "apply", file, "--by", "reviewer", *options).code


def apply_and_die(write):
    die_before_write(write, events=["os.rename"])  # Each file and each folder is put in place by a rename.
    assert apply() == BLOCKED


def read_verdict(gate):
    """Returns the verdict of a folder whose files all agree."""
    artifacts.verify(gate)
    verdict = read_json(gate / "decision.json")["verdict"]
    assert read_json(gate / "metrics.json")["passed"] == (verdict == "pass")
    assert ('"reviewer"' in (gate / "report.html").read_text()) == (verdict == "block")
    return verdict


def leave_half_rewritten(gate, last_file, labels="labels.jsonl"):
    """Applies labels as an earlier release would have, if it was killed after it wrote this file."""
    shutil.copytree(gate, "before")
    assert apply(file=labels) == BLOCKED
    for name in REWRITTEN[: REWRITTEN.index(last_file) + 1]:
        shutil.copy(gate / name, "before")
    artifacts.write_atomically(Path("before/.partial-x/report.html"), b"<html")
    shutil.rmtree(gate)
    Path("before").rename(gate)


def test_a_kill_at_any_write_leaves_no_files_that_disagree_and_a_rerun_finishes(passed, gate, tmp_path, monkeypatch):
    # As on NFS. Where two folders can trade places, a kill can leave only some of the same states.
    monkeypatch.setattr(folder_swap, "_exchange", lambda *_: False)
    states = set()
    for write in itertools.count(1):
        monkeypatch.chdir(shutil.copytree(passed, tmp_path / str(write)))
        if not is_killed(apply_and_die, write):
            break
        if gate.exists():
            states.add(read_verdict(gate))
        else:
            states.add("moved aside")

        assert apply() == BLOCKED
        assert read_verdict(gate) == "block"
        assert not list(gate.parent.glob(".partial-*"))
        assert len(list(Path(".sure/reviews").glob("[!.]*/labels.jsonl"))) == 1
    assert states == {"pass", "moved aside"}
    assert read_verdict(gate) == "block"


def test_a_review_keeps_the_age_of_the_gates_folder(gate):
    written = (gate / "evidence.json").stat().st_mtime

    assert apply() == BLOCKED

    assert (gate / "evidence.json").stat().st_mtime == written


def test_the_copy_that_a_killed_review_left_is_no_gates_folder(gate):
    shutil.copytree(gate, ".sure/kfp/run/.partial-out/new")
    assert known_gate_folders() == [gate]

    shutil.copytree(gate, ".sure/kfp/run/out")
    assert len(known_gate_folders()) == 2


@pytest.mark.parametrize("last_file", ["decision.json", "answers.jsonl", "report.html"])
def test_a_rerun_repairs_a_folder_that_an_earlier_release_left_half_rewritten(gate, last_file):
    leave_half_rewritten(gate, last_file)

    assert apply() == BLOCKED

    assert read_verdict(gate) == "block"
    assert not list(gate.glob(".partial-*"))


def test_so_it_does_if_the_killed_review_was_not_the_first(gate):
    assert apply() == BLOCKED
    leave_half_rewritten(gate, "answers.jsonl", labels="more.jsonl")

    assert apply("--run", gate, file="more.jsonl") == BLOCKED

    assert read_verdict(gate) == "block"


@pytest.mark.parametrize(
    ("name", "old", "new"), [("answers.jsonl", '"outcome":"fail"', '"outcome":"ok"'), ("evidence.json", "{", "{ ")]
)
def test_a_folder_whose_answers_or_evidence_were_changed_is_not_sealed_again(gate, name, old, new):
    leave_half_rewritten(gate, "answers.jsonl")
    text = (gate / name).read_text()
    (gate / name).write_text(text.replace(old, new, 1))
    damaged = digests.of_folder(gate)

    assert apply("--run", gate) == 1
    assert digests.of_folder(gate) == damaged

    (gate / name).write_text(text)
    assert apply("--run", gate) == BLOCKED


def test_an_edited_folder_that_no_review_has_touched_is_not_repaired(gate):
    text = (gate / "report.html").read_text()
    (gate / "report.html").write_text(text + " ")
    assert apply("--run", gate) == 1

    (gate / "report.html").write_text(text)
    assert apply("--run", gate) == BLOCKED


def test_a_stored_plan_with_a_removed_key_at_every_depth_can_be_reviewed(gate):
    manifest = read_json(gate / "manifest.json")
    plan = manifest["config"]
    plan["terms"]["benign"] = {"limit": 0.5}
    for section in (plan, plan["gate"], plan["registry"], plan["terms"]["benign"]):
        section["removed"] = {"nested": 1}
    artifacts.write_json(gate / "manifest.json", manifest)

    assert apply() == BLOCKED
