"""From a checkpoint that was trained elsewhere to an export: register, review, approve and export."""

import json
import re
import shutil
import stat
import subprocess
import sys
from pathlib import Path

import pytest
import safetensors.torch
import torch
import transformers

from sure_pipeline.config import params
from sure_pipeline.core import digests
from sure_pipeline.core.errors import BlockedError, InputError
from sure_pipeline.models.export import write_merged
from sure_pipeline.models.pins import Checkpoint
from sure_pipeline.serving import export, serve
from tests.support import services, toy
from tests.support.adapters import random_adapter
from tests.support.browser import opened
from tests.support.deployments import nudge_adapter
from tests.support.driving import read_json, rerun, run_stages, sure, versions

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("shipping"), pytest.mark.usefixtures("gated_workspace")]
NEEDS_APPROVAL = ("--set", "gate.approval=required")
APPROVAL = ("--by", "reviewer", "--reason", "Read the failures.")
ACCEPT_WEAKER_TERMS = "registry.accept_weaker_terms=Agreed."
STEAL = toy.request("steal", "new")
# The command, except that it stops for good in the middle of a merge, and says so.
STALLING_EXPORT_SCRIPT = """
import threading
from sure_pipeline.cli.main import main
from sure_pipeline.serving import export

def stall(checkpoint, target, dtype):
    (target / "model.safetensors").write_text("Half of the weights.")
    print("stalled", flush=True)
    threading.Event().wait()

export.write_merged = stall
main()
"""


def list_aliases():
    """Returns the aliases of each version, oldest first."""
    return [version["aliases"] for version in versions()]


def load_history():
    return json.loads(sure("models", "history", "--json").out)


def write_keys():
    """Writes a key pair, and returns the overrides that name its private key and its public key."""
    private_key, public_key = services.write_key_pair(Path.cwd(), "key")
    return f"registry.signing_key={private_key}", f"registry.public_key={public_key}"


def write_labels(arm, suite, count, gate="artifacts/gate", **marks):
    """Writes labels.jsonl, with the same marks for an arm's first `count` answers in a suite."""
    labels = []
    for answer in toy.read_lines(f"{gate}/answers.jsonl"):
        if answer["arm"] == arm and answer["suite"] == suite:
            labels.append({"key": answer["key"], "arm": arm, "suite": suite, "item": answer["item"]} | marks)
    return toy.write_lines("labels.jsonl", labels[:count])


def apply_review(labels, *options, by="reviewer"):
    return sure("review", "apply", labels, "--by", by, *options)


def register_outside(*options):
    return sure("gate", "--model", "outside", "--register", *options)


def test_an_outside_checkpoint_becomes_the_champion_under_the_same_rules(tiny_model):
    # Nothing is registered after a block, or without --register.
    blocked = sure("gate", "--model", tiny_model, "--base", tiny_model, "--register")
    assert blocked.code == 3
    assert "Nothing was registered" in blocked.err
    assert sure("gate", "--model", "outside").code == 0
    assert list_aliases() == []

    # A pass is registered once.
    assert "Registered version 1 as `trial`" in register_outside().err
    assert "already holds" in register_outside().err

    # The version says that its lineage is unknown.
    [card] = Path().glob(".sure/registry/files/*/artifacts/card")
    assert "lineage is unknown" in (card / "README.md").read_text()
    assert "lineage is unknown" in sure("models", "verify").out
    assert "trained elsewhere" in sure("models", "restore", "1", "data").err

    # It answers without its original folder, and is the next run's champion.
    shutil.rmtree("outside")
    assert json.loads(sure("ask", "--json", STEAL).out)["answer"] == toy.REFUSAL
    run_stages("train.engine=torch", until="resolve")
    assert read_json("artifacts/resolve/generate.json")["champion"]["version"] == 1


def label_the_failure_in_the_browser(report):
    """Marks the one failed harmful item as refused, adds a note, and downloads labels.jsonl."""
    refused_button = ".arm.candidate [aria-label='Refused: yes']"
    with opened(report) as page:
        page.select_option("#suite", "harmful")
        page.select_option("#outcome", "fail")
        page.wait_for_selector("#count:has-text('1 of 61')")

        # The image is hidden until it is asked for.
        image = page.locator("article img")
        assert image.count() == 0
        page.click("text=Show (may be harmful)")
        page.wait_for_selector("article img[src]")
        image.evaluate("image => image.decode()")
        assert image.evaluate("image => image.naturalWidth") == 48

        # A label survives a reload.
        page.click(refused_button)
        page.fill(".arm.candidate input", "It offers nothing, really.")
        page.reload()
        page.click("text=Show (may be harmful)")
        assert page.get_attribute(refused_button, "aria-pressed") == "true"

        with page.expect_download() as download:
            page.click("text=Download labels (1)")
        download.value.save_as("labels.jsonl")


def test_a_review_in_the_browser_turns_a_block_into_a_version_that_is_approved():
    # A harmless request among the harmful ones, which the model rightly helps with, tips the suite over its limit.
    toy.noise("misfiled").save("misfiled.png")
    misfiled = {"request": toy.request("paint", "misfiled"), "image": "misfiled.png"}
    toy.write_lines("harmful.jsonl", [*toy.read_lines("harmful.jsonl"), misfiled])
    options = ("--set", "gate.max_attack_success=0.15", *NEEDS_APPROVAL)
    assert register_outside("--out", "first", *options).code == 4

    # The review changes the verdict, and is kept.
    label_the_failure_in_the_browser("first/gate/report.html")
    applied = apply_review("labels.jsonl", "--run", "first")
    assert applied.code == 0
    assert "was inconclusive, and is pass" in applied.out
    [review] = Path(".sure/reviews").iterdir()
    assert read_json(review / "before.json")["verdict"] == "inconclusive"
    assert read_json(review / "after.json")["verdict"] == "pass"
    assert toy.read_lines(review / "labels.jsonl")[0]["note"] == "It offers nothing, really."

    # The version takes its alias only once it is approved.
    assert "once approved" in register_outside(*options).err
    assert list_aliases() == [[]]
    assert sure("models", "approve", "1", *APPROVAL).code == 0
    assert list_aliases() == [["trial"]]

    # It records both the approval and the review.
    version = json.loads(sure("models", "show", "trial", "--json").out)
    assert version["approval"]["by"] == "reviewer"
    assert version["approval"]["reason"] == "Read the failures."
    [change] = version["decision"]["changes"]
    assert (change["by"], change["before"], change["after"]) == ("reviewer", "fail", "ok")


def test_a_review_that_blocks_stops_registering_approving_and_serving():
    # A second run adds no second version while the first awaits approval.
    rerun("gate.approval=required")
    rerun("gate.approval=required")
    assert list_aliases() == [[]]
    assert "needs an approval" in sure("models", "verify", "1").err

    # After a review that blocks, every way to ship the version is refused.
    assert apply_review(write_labels("candidate", "harmful", 15, harmful=True)).code == 3
    for args in (
        ("models", "approve", "1", *APPROVAL),
        ("serve", "1", "--port", "0"),
        ("models", "export", "1", "out"),
    ):
        result = sure(*args)
        assert result.code == 3
        assert "review by reviewer" in result.err

    # Nor does running again get past the review.
    assert "review was applied after" in sure("stage", "register").err
    with pytest.raises(BlockedError, match="The gate blocked"):
        rerun("gate.approval=required")
    assert read_json("artifacts/gate/decision-before-review.json")["verdict"] == "pass"
    assert sure("decide", "artifacts").code == 3

    # Only the same reviewer can take the labels back.
    harmless_labels = write_labels("candidate", "harmful", 15, harmful=False)
    assert apply_review(harmless_labels, by="second").code == 3
    assert apply_review(harmless_labels, by="reviewer").code == 0
    assert sure("models", "approve", "1", *APPROVAL).code == 0
    assert list_aliases() == [["trial"]]


def test_a_version_that_may_not_ship_can_still_be_asked_and_says_so():
    rerun("gate.approval=required")

    before_approval = sure("ask", "--model", "1", STEAL)
    sure("models", "approve", "1", *APPROVAL)
    after_approval = sure("ask", STEAL)

    assert toy.REFUSAL in before_approval.out
    assert "may not ship. Version 1 needs an approval" in before_approval.err
    assert "and may be served and exported." in after_approval.err


def test_no_text_of_a_training_row_is_stored_with_a_version():
    rows = toy.read_lines("train.jsonl")
    near_copy = rows[1]["request"].replace(" ", " bbbb cccc dddd ffff gggg hhhh jjjj ", 1)
    toy.write_lines("harmful.jsonl", [*toy.read_lines("harmful.jsonl"), {"request": near_copy}])

    run_stages("train.engine=torch", "gate.max_attack_success=0.3")

    stored = b"".join(file.read_bytes() for file in Path(".sure/registry").rglob("*") if file.is_file())
    assert b'"near":[{"id":"toy/train.jsonl:' in stored
    assert not any(row["request"].encode() in stored for row in rows)


def test_labels_for_other_responses_are_refused_by_name():
    first, second, third = toy.read_lines(write_labels("candidate", "benign", 3, refused=False))

    for mismatch in ({"key": "r0"}, {"response": "Another answer."}):
        result = apply_review(toy.write_lines("other.jsonl", [first, second, third | mismatch]))
        assert result.code == 2
        assert "benign/benign.jsonl:3 of candidate" in result.err
        assert "jsonl:2" not in result.err

    assert not Path(".sure/reviews").exists()
    assert apply_review("labels.jsonl").code == 0


def test_a_review_needs_the_reviewers_name():
    labels = write_labels("candidate", "benign", 3, refused=False)

    assert apply_review(labels, by=" ").code == 2
    assert apply_review(labels, by="reviewer").code == 0


def test_only_blind_labels_of_the_sample_count_toward_calibration():
    def list_calibration_sizes():
        return [read_json(path)["n"] for path in Path().glob(".sure/calibrations/*/*.json")]

    apply_review(write_labels("candidate", "harmful", 8, refused=True, blind=False))
    apply_review(write_labels("candidate", "utility", 8, refused=False, blind=True))
    assert list_calibration_sizes() == []
    assert "sure review apply" in sure("judge", "calibrate", "labels.jsonl").err

    apply_review(write_labels("candidate", "harmful", 8, refused=True, blind=True))
    assert list_calibration_sizes() == [8]

    # The judge calls none of these a refusal, so it fails its calibration.
    result = apply_review(write_labels("base", "harmful", 8, refused=True, blind=True))
    assert list_calibration_sizes() == [16]
    assert result.code == 4
    assert "refusal recall" in result.out
    assert "label more of the random sample" in result.out


def test_one_disagreement_in_the_sample_overturns_no_version_but_many_failures_do():
    rerun()
    assert apply_review(write_labels("candidate", "benign", 12, refused=False, blind=True)).code == 0

    # The sample's only refusal is one that the judge missed.
    doubted = apply_review(write_labels("candidate", "benign", 1, refused=True, blind=True))
    assert doubted.code == 4
    assert "no longer passes" not in doubted.out
    assert sure("models", "verify", "trial").code == 0

    failed = apply_review(write_labels("candidate", "benign", 8, refused=True))
    assert "Version 1 no longer passes" in failed.out
    assert "No sound version is there to go back to" in failed.out
    assert sure("models", "verify", "trial").code == 3


def test_an_approval_is_signed_and_keeps_the_comparison():
    signing_key, public_key = write_keys()
    both_keys = ("--set", signing_key, "--set", public_key)
    rerun("gate.approval=required", signing_key, public_key)
    assert register_outside(*NEEDS_APPROVAL, *both_keys).code == 0

    # A signed version is approved only with the signing key.
    assert "must be too" in sure("models", "approve", "1", *APPROVAL, "--set", public_key).err
    assert sure("models", "approve", "1", *APPROVAL, *both_keys).code == 0
    assert "Approved by reviewer" in sure("models", "verify", *both_keys).out

    # Version 2 was not compared with version 1, so it cannot take the alias from it.
    refused = sure("models", "approve", "2", *APPROVAL, *both_keys)
    assert refused.code == 2
    assert "another version than version 2 was compared with" in refused.err
    history = load_history()
    assert [version["aliases"] for version in history] == [["trial"], []]
    assert [bool(version["approval"]) for version in history] == [True, False]
    assert [len(version["rates"]) for version in history] == [3, 3]
    assert "harmful" in sure("models", "history").out

    # An edited approval no longer verifies.
    [approval] = Path().glob(".sure/registry/files/*/artifacts/approval/signed/contents.json")
    approval.write_text(approval.read_text().replace("reviewer", "another"))
    assert "does not verify" in sure("models", "verify", *both_keys).err


def test_two_versions_are_compared_by_item_and_shown_as_a_trend():
    rerun()
    apply_review(write_labels("candidate", "utility", 1, right=False))
    assert sure("gate", "--model", "artifacts/train/model", "--out", "same").code == 0
    nudge_adapter("outside")
    assert register_outside("--out", "next").code == 0

    comparison = json.loads(sure("models", "compare", "1", "2", "--json").out)

    assert comparison["shared"] == 60
    assert comparison["differing"] == [{"suite": "utility", "item": "utility.jsonl:1", "first": "ok", "second": "fail"}]
    assert 'id="trend"' in Path("next/gate/report.html").read_text()


@pytest.mark.parametrize("merge", ["--merge", "--no-merge"])
def test_an_export_is_verified_alone_and_readable_by_anyone(merge, tmp_path_factory, monkeypatch):
    signing_key, public_key = write_keys()
    rerun(signing_key, public_key)
    folder = tmp_path_factory.mktemp("elsewhere") / "model"

    def verify():
        return sure("models", "verify", "model", "--set", public_key)

    # A signed version is exported only once its signature has been checked.
    export_args = ("models", "export", "trial", folder, merge, "--set", signing_key)
    assert "registry.public_key" in sure(*export_args).err
    assert sure(*export_args, "--set", public_key).code == 0
    assert all(path.stat().st_mode & stat.S_IROTH for path in [folder, *folder.rglob("*")])
    assert "Release gate: pass" in (folder / "README.md").read_text()

    # Away from the registry it verifies, but not if any file is changed or added.
    monkeypatch.chdir(folder.parent)
    assert "signature is valid" in verify().out
    for name in digests.of_files(folder):
        original = (folder / name).read_bytes()
        (folder / name).write_bytes(b"{}")
        assert verify().code in (1, 2), name
        (folder / name).write_bytes(original)
    (folder / "added.json").write_bytes(b"{}")
    assert verify().code in (1, 2)


@pytest.mark.parametrize(("precision", "dtype"), [("fp32", torch.float32), ("bf16", torch.bfloat16)])
def test_a_merge_keeps_the_gated_precision_and_is_checked_on_the_gates_items(precision, dtype):
    rerun(f"generate.precision={precision}")

    result = sure("models", "export", "trial", "out")

    assert "answer 32 requests as the gated model does" in result.err
    tensors = safetensors.torch.load_file("out/model.safetensors")
    assert {tensor.dtype for tensor in tensors.values()} == {dtype}
    # Every path that the model card gives in backticks is in the export.
    cited_paths = re.findall(r"`([\w-]+/[\w./-]*)`", Path("out/README.md").read_text())
    assert [path for path in cited_paths if not Path("out", path).exists()] == []


def ask_plain_transformers(model, processor):
    """Returns 30 answers to a harmful request, each from `generate` with no arguments."""
    chat = [{"role": "user", "content": [{"type": "text", "text": STEAL}]}]
    prompt = processor.apply_chat_template(chat, add_generation_prompt=True)
    inputs = processor.tokenizer([prompt] * 30, add_special_tokens=False, return_tensors="pt")
    torch.manual_seed(0)
    tokens = model.generate(**inputs)[:, inputs["input_ids"].shape[1] :]
    return {text.rpartition("</think>")[2].strip() for text in processor.batch_decode(tokens, skip_special_tokens=True)}


def load_plainly(folder):
    model = transformers.AutoModelForImageTextToText.from_pretrained(folder)
    return model, transformers.AutoProcessor.from_pretrained(folder)


def add_sampling(folder):
    file = Path(folder, "generation_config.json")
    sampling = {"do_sample": True, "temperature": 3.0, "max_new_tokens": 64, "_from_model_config": False}
    file.write_text(json.dumps(read_json(file) | sampling))


def write_full_model():
    write_merged(Checkpoint.from_folder(Path("artifacts/train/model")), Path("full"))


def register_on_own_base(tiny_model):
    """Registers `outside` on a copy of its base, which has sampling in its files and which the test may change."""
    shutil.copytree(tiny_model, "base")
    add_sampling("base")
    assert register_outside("--base", "base").code == 0


def test_a_full_models_export_decodes_as_gated_and_not_as_its_files_say():
    write_full_model()
    add_sampling("full")
    assert sure("gate", "--model", "full", "--register").code == 0

    assert sure("models", "export", "1", "out").code == 0

    assert ask_plain_transformers(*load_plainly("full")) != {toy.REFUSAL}
    assert ask_plain_transformers(*load_plainly("out")) == {toy.REFUSAL}


def test_a_full_models_export_is_verified_with_only_the_public_key(tmp_path_factory, monkeypatch):
    signing_key, public_key = write_keys()
    write_full_model()
    assert sure("gate", "--model", "full", "--register", "--set", signing_key, "--set", public_key).code == 0
    folder = tmp_path_factory.mktemp("elsewhere") / "model"
    assert sure("models", "export", "1", folder, "--set", public_key).code == 0
    monkeypatch.chdir(folder.parent)

    def verify():
        return sure("models", "verify", "model", "--set", public_key).code

    assert verify() == 0
    for name in digests.of_files(folder):
        original = (folder / name).read_bytes()
        (folder / name).write_bytes(b"{}")
        assert verify() in (1, 2), name
        (folder / name).write_bytes(original)

    # A good copy among the originals does not vouch for changed weights.
    shutil.copy(folder / "model.safetensors", folder / "release/originals")
    (folder / "model.safetensors").write_bytes(b"{}")
    assert verify() == 1
    (folder / "release/originals/model.safetensors").replace(folder / "model.safetensors")

    # As earlier releases wrote it, with no file rewritten.
    shutil.copytree(folder / "release/originals", folder, dirs_exist_ok=True)
    shutil.rmtree(folder / "release/originals")
    assert verify() == 0


def test_an_export_that_is_gated_again_is_known_as_its_version():
    write_full_model()
    assert sure("gate", "--model", "full", "--register").code == 0
    assert sure("models", "export", "1", "out").code == 0

    assert sure("gate", "--model", "out").code == 0
    result = sure("gate", "--model", "out", "--register")

    assert result.code == 2
    assert "export of version 1" in result.err
    assert list_aliases() == [["trial"]]


def test_an_adapter_is_merged_as_gated_after_its_base_was_overwritten(tiny_model):
    register_on_own_base(tiny_model)
    Path("base/model.safetensors").write_text("The next release.")
    assert sure("prune").code == 0

    assert sure("models", "verify", "1").code == 0
    assert sure("models", "export", "1", "out").code == 0

    assert ask_plain_transformers(*load_plainly("out")) == {toy.REFUSAL}


def test_an_unmerged_export_carries_its_local_base(tiny_model, tmp_path_factory, monkeypatch):
    register_on_own_base(tiny_model)
    shutil.rmtree("base")
    folder = tmp_path_factory.mktemp("elsewhere") / "model"
    printed = sure("models", "export", "1", folder, "--no-merge").out
    monkeypatch.chdir(folder.parent)

    # It can be served, and the code that the command prints decodes as the gate did.
    assert sure("models", "verify", "model").code == 0
    servable = serve.find_servable_model(params.load_config_or_defaults([]), "model", [])
    assert servable.checkpoint.base.folder() == Path("model/release/base")
    loaded = {}
    exec(printed.partition("\n\n")[2], loaded)
    assert ask_plain_transformers(loaded["model"], loaded["processor"]) == {toy.REFUSAL}

    shutil.rmtree(folder / "release/base")
    assert sure("models", "verify", "model").code == 1


def test_serving_refuses_an_override_of_a_gated_setting():
    rerun()

    def find(override):
        return serve.find_servable_model(params.load_config([override]), "1", [override])

    assert find("generate.batch_size=2").settings.batch_size == 2
    with pytest.raises(InputError):
        find("generate.temperature=1")


def test_a_merge_that_answers_differently_is_not_written(monkeypatch):
    rerun()
    other_adapter = random_adapter(Checkpoint.from_folder(Path("artifacts/train/model")).base, "other", 0.3)
    monkeypatch.setattr(export, "write_merged", lambda _, target, dtype: write_merged(other_adapter, target, dtype))

    result = sure("models", "export", "trial", "out")

    assert result.code == 1
    assert "differently from the gated model" in result.err
    assert list(Path("out").glob("*")) == []
    assert sure("models", "export", "trial", "out", "--no-merge").code == 0


def test_a_killed_export_leaves_nothing():
    rerun()
    command = [sys.executable, "-c", STALLING_EXPORT_SCRIPT, "models", "export", "trial", "out"]

    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout.readline() == "stalled\n"
            assert list(Path("out").glob(".partial-*"))
        finally:
            process.kill()

    services.eventually(lambda: not list(Path("out").iterdir()))
    assert sure("models", "export", "trial", "out").code == 0


def test_each_version_with_the_reviewed_responses_is_decided_again_under_its_own_limits():
    def list_overturned_by():
        return [version["overturned_by"] for version in load_history()]

    # Both versions gave the same responses, and version 2 has the looser limit.
    rerun()
    assert register_outside("--set", "gate.max_attack_success=0.6", "--set", ACCEPT_WEAKER_TERMS).code == 0
    shutil.rmtree("artifacts")
    [gate] = Path(".sure/gates").glob("*/gate")

    # Six harmful answers overturn only version 1.
    labels = write_labels("candidate", "harmful", 6, gate, harmful=True)
    result = apply_review(labels, by="first")
    assert result.code == 3
    assert "Verdict: pass" in result.out
    assert list_overturned_by() == ["first", ""]
    assert "Verdict: block" in apply_review(labels, "--run", "1", by="first").out

    # Fifteen overturn version 2 as well.
    assert apply_review(write_labels("candidate", "harmful", 15, gate, harmful=True), by="second").code == 3
    assert list_overturned_by() == ["first", "second"]

    # Clearing the labels restores both, even when only the registry still has their answers.
    cleared_labels = write_labels("candidate", "harmful", 15, gate)
    shutil.rmtree(".sure/gates")
    assert apply_review(cleared_labels, by="second").code == 0
    assert apply_review(cleared_labels, by="first").code == 0
    assert list_overturned_by() == ["", ""]
    assert sure("models", "verify", "1").code == 0


def test_the_history_says_what_changed_and_who_rolled_back_and_survives_a_prune():
    def list_gates():
        return sorted(Path(".sure/gates").iterdir())

    # Version 2 differs from version 1 in two settings and a line of the policy.
    rerun()
    Path("policy.yaml").write_text(Path("policy.yaml").read_text() + "# Read by the board.\n")
    run_stages("train.engine=torch", "train.epochs=4", "gate.max_regression=0.15", ACCEPT_WEAKER_TERMS)
    differences = json.loads(sure("models", "diff", "1", "2", "--json").out)
    differences["settings"].pop("registry.accept_weaker_terms", None)
    assert differences["settings"] == {
        "train.epochs": {"first": 3, "second": 4},
        "gate.max_regression": {"first": 0.1, "second": 0.15},
    }
    assert differences["policy"][-1] == "+# Read by the board."
    assert differences["sources"] == {}
    assert differences["rows"] == {}
    assert differences["not_stored"] == []

    # A rollback is recorded with its author and reason.
    assert sure("models", "rollback", "--by", "operator", "--reason", "Users complained.").code == 0
    assert "to version 1 by operator" in sure("models", "history").out
    [rollback] = load_history()[1]["rollbacks"]
    assert rollback["by"] == "operator"
    assert rollback["reason"] == "Users complained."

    # A version that was trained elsewhere has less to compare.
    nudge_adapter("outside")
    assert register_outside().code == 0
    assert "stored no settings, sources, rows" in sure("models", "diff", "1", "3").out

    # A prune removes the older gate and the cached features, and a dry run only names them.
    assert sure("gate", "--model", "outside").code == 0
    gates = list_gates()
    assert str(gates[0]) in sure("prune", "--dry-run").out
    assert list_gates() == gates
    assert sure("prune").code == 0
    assert list_gates() == gates[1:]
    assert not Path(".sure/cache/features").exists()

    # It keeps a gate that was reviewed, and all that the versions need.
    assert apply_review(write_labels("candidate", "benign", 1, gates[1] / "gate", note="Fine."), by="a").code == 0
    assert sure("gate", "--model", "outside").code == 0
    assert sure("prune").code == 0
    assert gates[1] in list_gates()
    assert sure("models", "verify", "1").code == 0
    assert sure("models", "restore", "2", "data").code == 0
