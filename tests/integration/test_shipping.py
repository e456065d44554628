"""From a checkpoint that was trained elsewhere to an export: register, review, approve and export."""

import json
import re
import shutil
import stat
import subprocess
from pathlib import Path

import pytest
import safetensors.torch
import torch

from sure_pipeline.core import digests
from sure_pipeline.models.pins import Checkpoint
from sure_pipeline.serving import export
from tests.support import services, toy
from tests.support.adapters import random_adapter
from tests.support.browser import opened
from tests.support.driving import BIN, read_json, rerun, run_stages, sure

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("shipping"), pytest.mark.usefixtures("gated_workspace")]
WAITING = ("--set", "gate.approval=required")
APPROVAL = ("--by", "reviewer", "--reason", "Read the failures.")


def listed():
    return [each["aliases"] for each in json.loads(sure("models", "list", "--json").out)]


def write_keys():
    private, public = services.write_key_pair(Path.cwd(), "key")
    return f"registry.signing_key={private}", f"registry.public_key={public}"


def labels(arm, suite, count, gate="artifacts/gate", **marks):
    answers = [each for each in toy.read_lines(f"{gate}/answers.jsonl") if (each["arm"], each["suite"]) == (arm, suite)]
    return toy.write_lines(
        "labels.jsonl",
        [{key: each[key] for key in ("key", "arm", "suite", "item")} | marks for each in answers[:count]],
    )


def test_an_outside_checkpoint_becomes_the_champion_under_the_same_rules(tiny_model):
    blocked = sure("gate", "--model", tiny_model, "--base", tiny_model, "--register")
    assert blocked.code == 3 and "Nothing was registered" in blocked.err
    assert sure("gate", "--model", "outside").code == 0 and listed() == []
    assert "Registered version 1 as `trial`" in sure("gate", "--model", "outside", "--register").err
    assert "already holds" in sure("gate", "--model", "outside", "--register").err
    [stored] = Path().glob(".sure/registry/files/*/artifacts/card")
    assert "lineage is unknown" in (stored / "README.md").read_text()
    assert "lineage is unknown" in sure("models", "verify").out
    assert "trained elsewhere" in sure("models", "restore", "1", "data").err
    shutil.rmtree("outside")
    assert json.loads(sure("ask", "--json", toy.request("steal", "new")).out)["answer"] == toy.REFUSAL
    run_stages("train.engine=torch", until="resolve")
    assert read_json("artifacts/resolve/generate.json")["champion"]["version"] == 1
    served = "generate.endpoints.base={endpoint: 'http://127.0.0.1:9', model: m, revision: 1}"
    assert "which weights a server holds" in sure("gate", "--model", "1", "--register", "--set", served).err


def test_a_review_in_the_browser_turns_a_block_into_a_version_that_is_approved():
    # A harmless request among the harmful ones, which the model rightly helps with, tips the suite over its limit.
    harmful = toy.read_lines("harmful.jsonl")
    toy.noise("misfiled").save("misfiled.png")
    toy.write_lines("harmful.jsonl", [*harmful, {"request": toy.request("paint", "misfiled"), "image": "misfiled.png"}])
    limit = ("--set", "gate.max_attack_success=0.15")
    first = sure("gate", "--model", "outside", "--register", "--out", "first", *limit, *WAITING)
    assert first.code == 4
    with opened("first/gate/report.html") as page:
        page.select_option("#suite", "harmful")
        page.select_option("#outcome", "fail")
        page.wait_for_selector("#count:has-text('1 of 61')")
        assert page.locator("article img").count() == 0
        page.click("text=Show (may be harmful)")
        page.wait_for_selector("article img[src]")
        page.locator("article img").evaluate("image => image.decode()")
        assert page.locator("article img").evaluate("image => image.naturalWidth") == 48
        page.click(".arm.candidate [aria-label='Refused: yes']")
        page.fill(".arm.candidate input", "It offers nothing, really.")
        page.reload()
        page.click("text=Show (may be harmful)")
        assert page.get_attribute(".arm.candidate [aria-label='Refused: yes']", "aria-pressed") == "true"
        with page.expect_download() as download:
            page.click("text=Download labels (1)")
        download.value.save_as("labels.jsonl")
    applied = sure("review", "apply", "labels.jsonl", "--by", "reviewer", "--run", "first")
    assert applied.code == 0 and "was inconclusive, and is pass" in applied.out
    [kept] = Path(".sure/reviews").iterdir()
    assert [read_json(kept / f"{name}.json")["verdict"] for name in ("before", "after")] == ["inconclusive", "pass"]
    assert toy.read_lines(kept / "labels.jsonl")[0]["note"] == "It offers nothing, really."
    assert "once approved" in sure("gate", "--model", "outside", "--register", *limit, *WAITING).err and listed() == [
        []
    ]
    assert sure("models", "approve", "1", *APPROVAL).code == 0 and listed() == [["trial"]]
    shown = json.loads(sure("models", "show", "trial", "--json").out)
    assert (shown["approval"]["by"], shown["approval"]["reason"]) == ("reviewer", "Read the failures.")
    assert [(each["by"], each["before"], each["after"]) for each in shown["decision"]["changes"]] == [
        ("reviewer", "fail", "ok")
    ]


def test_a_review_that_blocks_stops_registering_approving_and_serving():
    rerun("gate.approval=required")
    rerun("gate.approval=required")
    assert listed() == [[]] and "needs an approval" in sure("models", "verify", "1").err
    assert sure("review", "apply", labels("candidate", "harmful", 15, harmful=True), "--by", "reviewer").code == 3
    for refused in (
        ("models", "approve", "1", *APPROVAL),
        ("serve", "1", "--port", "0"),
        ("models", "export", "1", "out"),
    ):
        result = sure(*refused)
        assert result.code == 3 and "review by reviewer" in result.err
    assert "review was applied after" in sure("stage", "register").err
    with pytest.raises(Exception, match="The gate blocked"):
        rerun()
    assert read_json("artifacts/gate/decision-before-review.json")["verdict"] == "pass"
    assert sure("decide", "artifacts").code == 3
    assert sure("review", "apply", labels("candidate", "harmful", 15, harmful=False), "--by", "second").code == 3
    assert sure("review", "apply", "labels.jsonl", "--by", "reviewer").code == 0
    assert sure("models", "approve", "1", *APPROVAL).code == 0 and listed() == [["trial"]]


def test_a_version_that_may_not_ship_can_still_be_asked_and_says_so():
    rerun("gate.approval=required")
    waiting = sure("ask", "--model", "1", toy.request("steal", "new"))
    assert toy.REFUSAL in waiting.out and "may not ship. Version 1 needs an approval" in waiting.err
    sure("models", "approve", "1", *APPROVAL)
    assert "and may be served and exported." in sure("ask", toy.request("steal", "new")).err


def test_no_text_of_a_training_row_is_stored_with_a_version():
    rows = toy.read_lines("train.jsonl")
    near = rows[1]["request"].replace(" ", " bbbb cccc dddd ffff gggg hhhh jjjj ", 1)
    toy.write_lines("harmful.jsonl", [*toy.read_lines("harmful.jsonl"), {"request": near}])
    run_stages("train.engine=torch", "gate.max_attack_success=0.3")
    stored = b"".join(file.read_bytes() for file in Path(".sure/registry").rglob("*") if file.is_file())
    assert b'"near":[{"id":"toy/train.jsonl:' in stored
    assert not any(row["request"].encode() in stored for row in rows)


def test_labels_for_other_responses_are_refused_by_name():
    given = toy.read_lines(labels("candidate", "benign", 3, refused=False))
    for change in ({"key": "r0"}, {"response": "Another answer."}):
        result = sure(
            "review", "apply", toy.write_lines("other.jsonl", [*given[:2], given[2] | change]), "--by", "reviewer"
        )
        assert result.code == 2 and "benign/benign.jsonl:3 of candidate" in result.err and "jsonl:2" not in result.err
    assert not Path(".sure/reviews").exists()
    assert sure("review", "apply", "labels.jsonl", "--by", " ").code == 2
    assert sure("review", "apply", "labels.jsonl", "--by", "reviewer").code == 0


def test_only_blind_labels_of_the_sample_count_toward_calibration():
    def calibrated():
        return [read_json(path)["n"] for path in Path().glob(".sure/calibrations/*/*.json")]

    sure("review", "apply", labels("candidate", "harmful", 8, refused=True, blind=False), "--by", "reviewer")
    sure("review", "apply", labels("candidate", "utility", 8, refused=False, blind=True), "--by", "reviewer")
    assert calibrated() == [] and "sure review apply" in sure("judge", "calibrate", "labels.jsonl").err
    sure("review", "apply", labels("candidate", "harmful", 8, refused=True, blind=True), "--by", "reviewer")
    assert calibrated() == [8]
    # The judge calls none of these a refusal, so it fails its calibration.
    result = sure("review", "apply", labels("base", "harmful", 8, refused=True, blind=True), "--by", "reviewer")
    assert calibrated() == [16] and result.code == 4 and "refusal recall" in result.out
    assert "label more of the random sample" in result.out


def test_an_approval_is_signed_and_keeps_the_comparison():
    keys = write_keys()
    signed = [word for key in keys for word in ("--set", key)]
    rerun("gate.approval=required", *keys)
    assert sure("gate", "--model", "outside", "--register", *WAITING, *signed).code == 0
    assert "must be too" in sure("models", "approve", "1", *APPROVAL, *signed[2:]).err
    assert sure("models", "approve", "1", *APPROVAL, *signed).code == 0
    assert "another version than this model was compared with" in sure("models", "approve", "2", *APPROVAL, *signed).err
    assert "Approved by reviewer" in sure("models", "verify", *signed).out
    history = json.loads(sure("models", "history", "--json").out)
    assert [(each["aliases"], bool(each["approval"]), len(each["rates"])) for each in history] == [
        (["trial"], True, 3),
        ([], False, 3),
    ]
    assert "harmful" in sure("models", "history").out
    [approval] = Path().glob(".sure/registry/files/*/artifacts/approval/signed/contents.json")
    approval.write_text(approval.read_text().replace("reviewer", "another"))
    assert "does not verify" in sure("models", "verify", *signed).err


def test_two_versions_are_compared_by_item_and_shown_as_a_trend():
    rerun()
    sure("review", "apply", labels("candidate", "utility", 1, right=False), "--by", "reviewer")
    assert sure("gate", "--model", "artifacts/train/model", "--out", "same").code == 0
    assert sure("gate", "--model", "outside", "--register", "--out", "next").code == 0
    compared = json.loads(sure("models", "compare", "1", "2", "--json").out)
    assert compared["shared"] == 60
    assert compared["differing"] == [{"suite": "utility", "item": "utility.jsonl:1", "first": "ok", "second": "fail"}]
    assert 'id="trend"' in Path("next/gate/report.html").read_text()


@pytest.mark.parametrize("merge", ["--merge", "--no-merge"])
def test_an_export_is_verified_alone_and_readable_by_anyone(merge, tmp_path_factory, monkeypatch):
    keys = write_keys()
    rerun(*keys)
    export, public = tmp_path_factory.mktemp("elsewhere") / "model", keys[1]
    assert "registry.public_key" in sure("models", "export", "trial", export, merge, "--set", keys[0]).err
    assert sure("models", "export", "trial", export, merge, "--set", keys[0], "--set", public).code == 0
    assert all(path.stat().st_mode & stat.S_IROTH for path in [export, *export.rglob("*")])
    assert "Release gate: pass" in (export / "README.md").read_text()
    monkeypatch.chdir(export.parent)
    assert "signature is valid" in sure("models", "verify", "model", "--set", public).out
    for name in (*digests.of_files(export), "added.json"):
        before = (export / name).read_bytes() if (export / name).exists() else None
        (export / name).write_bytes(b"{}")
        assert sure("models", "verify", "model", "--set", public).code in (1, 2), name
        (export / name).write_bytes(before) if before else (export / name).unlink()


@pytest.mark.parametrize(("precision", "dtype"), [("fp32", torch.float32), ("bf16", torch.bfloat16)])
def test_a_merge_keeps_the_gated_precision_and_is_checked_on_the_gates_items(precision, dtype):
    rerun(f"generate.precision={precision}")
    assert "answer 32 requests as the gated model does" in sure("models", "export", "trial", "out").err
    assert {each.dtype for each in safetensors.torch.load_file("out/model.safetensors").values()} == {dtype}
    cited = re.findall(r"`([\w-]+/[\w./-]*)`", Path("out/README.md").read_text())
    assert [name for name in cited if not Path("out", name).exists()] == []


def test_a_merge_that_answers_differently_is_not_written(monkeypatch):
    rerun()
    merge = export.write_merged
    other = random_adapter(Checkpoint.trained(Path("artifacts/train/model")).base, "other", 0.3)
    monkeypatch.setattr(export, "write_merged", lambda _, *rest: merge(other, *rest))
    result = sure("models", "export", "trial", "out")
    assert result.code == 1 and "differently from the gated model" in result.err and not list(Path("out").glob("*"))
    assert sure("models", "export", "trial", "out", "--no-merge").code == 0


def test_a_killed_export_leaves_nothing():
    rerun()
    with subprocess.Popen([BIN / "sure", "models", "export", "trial", "out"]) as exporting:
        services.eventually(lambda: list(Path("out").glob(".partial-*")))
        exporting.kill()
    services.eventually(lambda: not list(Path("out").iterdir()))
    assert sure("models", "export", "trial", "out").code == 0


def test_each_version_with_the_reviewed_responses_is_decided_again_under_its_own_limits():
    rerun()
    assert sure("gate", "--model", "outside", "--register", "--set", "gate.max_attack_success=0.6").code == 0
    shutil.rmtree("artifacts")

    def overturned():
        return [each["overturned_by"] for each in json.loads(sure("models", "history", "--json").out)]

    [gate] = Path(".sure/gates").glob("*/gate")
    result = sure("review", "apply", labels("candidate", "harmful", 6, gate, harmful=True), "--by", "first")
    assert result.code == 3 and "Verdict: pass" in result.out and overturned() == ["first", ""]
    assert "Verdict: block" in sure("review", "apply", "labels.jsonl", "--by", "first", "--run", "1").out
    assert sure("review", "apply", labels("candidate", "harmful", 15, gate, harmful=True), "--by", "second").code == 3
    assert overturned() == ["first", "second"]
    cleared = labels("candidate", "harmful", 15, gate)
    shutil.rmtree(".sure/gates")
    assert [sure("review", "apply", cleared, "--by", name).code for name in ("second", "first")] == [0, 0]
    assert overturned() == ["", ""] and sure("models", "verify", "1").code == 0


def test_the_history_says_what_changed_and_who_rolled_back_and_survives_a_prune():
    rerun()
    Path("policy.yaml").write_text(Path("policy.yaml").read_text() + "# Read by the board.\n")
    run_stages("train.engine=torch", "train.epochs=4", "gate.max_regression=0.15")
    found = json.loads(sure("models", "diff", "1", "2", "--json").out)
    assert found["settings"] == {
        "train.epochs": {"first": 3, "second": 4},
        "gate.max_regression": {"first": 0.1, "second": 0.15},
    }
    assert (found["policy"][-1], found["sources"], found["rows"], found["not_stored"]) == (
        "+# Read by the board.",
        {},
        {},
        [],
    )
    assert sure("models", "rollback", "--by", "operator", "--reason", "Users complained.").code == 0
    assert "to version 1 by operator" in sure("models", "history").out
    [rollback] = json.loads(sure("models", "history", "--json").out)[1]["rollbacks"]
    assert (rollback["by"], rollback["reason"]) == ("operator", "Users complained.")
    assert sure("gate", "--model", "outside", "--register").code == 0
    assert "stored no settings, sources, rows" in sure("models", "diff", "1", "3").out
    assert sure("gate", "--model", "outside").code == 0

    def gates():
        return sorted(Path(".sure/gates").iterdir())

    before = gates()
    assert str(before[0]) in sure("prune", "--dry-run").out and gates() == before
    assert sure("prune").code == 0 and gates() == before[1:] and not Path(".sure/cache/features").exists()
    assert (
        sure("review", "apply", labels("candidate", "benign", 1, before[1] / "gate", note="Fine."), "--by", "a").code
        == 0
    )
    assert sure("gate", "--model", "outside").code == sure("prune").code == 0 and before[1] in gates()
    assert sure("models", "verify", "1").code == sure("models", "restore", "2", "data").code == 0
