"""What a released version stored must open whole. Each test works on its own copy of that version's workspace.

Each has two signed versions, and a calibration for each of three judges. `version-1` is from commit fa55194.
`version-1-reviews` is from cb59218: both of its versions were approved, version 2 was reviewed twice and then rolled
back, and version 1 was exported. `version-1-review-logs` has the same history, and is from 97cf44f.
"""

import json
import shutil
import tarfile
from pathlib import Path

import pytest

from sure_pipeline.config import params
from sure_pipeline.core import artifacts, digests
from sure_pipeline.core.errors import InputError
from sure_pipeline.core.results import Decision, Evidence
from sure_pipeline.gate.calibration import Calibration
from sure_pipeline.models.model_digests import own_file_hashes
from sure_pipeline.models.pins import ModelPin
from sure_pipeline.registry.provenance import Provenance
from tests.support import services, toy
from tests.support.driving import command, read_json, run_stages, sure, versions

VERSION_FOLDERS = ".sure/registry/files/*/artifacts"
FIRST = "version-1"
WITH_REVIEWS = "version-1-reviews"
WITH_LOGS = "version-1-review-logs"
# The upgrade step in CHANGELOG.md for a params.yaml that relied on the old defaults.
OLD_DEFAULTS = ["train.twins_together=false", "annotate.harmless_answers=teacher"]


def only_for(*names):
    """Runs a test on some of the released workspaces, rather than on all."""
    return pytest.mark.parametrize("released", names, indirect=True)


@pytest.fixture(autouse=True, params=[FIRST, WITH_REVIEWS, WITH_LOGS])
def released(tmp_path, request):
    with tarfile.open(toy.ROOT / f"tests/fixtures/released/{request.param}.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    return request.param


def list_recorded_params():
    return [read_json(file)["params"] for file in Path().glob(f"{VERSION_FOLDERS}/lineage/run.json")]


def load_params(*overrides):
    return params.load_config(overrides).model_dump(mode="json")


def judge_override(kind):
    return f"judge={json.dumps(read_json('guards.json')[kind])}"


def contains(whole, part):
    """Returns whether two JSON values are equal, apart from keys that a later release added, at any depth."""
    if isinstance(part, dict):
        return all(key in whole and contains(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        if len(whole) != len(part):
            return False
        return all(contains(whole[index], value) for index, value in enumerate(part))
    return whole == part


def assert_restores_the_training_data(version):
    assert sure("models", "restore", version, "data").code == 0
    assert digests.of_files(Path("data")) == digests.of_files(Path("artifacts/annotate/dataset"))


@pytest.mark.parametrize(
    ("pattern", "schema"),
    [
        (f"{VERSION_FOLDERS}/gate/decision.json", Decision),
        (f"{VERSION_FOLDERS}/lineage/run.json", Provenance),
        (f"{VERSION_FOLDERS}/model/base_model.json", ModelPin),
        (".sure/calibrations/*/*.json", Calibration),
        ("artifacts/judge/evidence.json", Evidence),
        ("artifacts/*/manifest.json", artifacts.Manifest),
    ],
)
def test_a_stored_record_loses_nothing(pattern, schema):
    files = list(Path().glob(pattern))

    assert files
    for file in files:
        record = artifacts.read_json(file, schema)
        assert contains(record.model_dump(mode="json"), read_json(file))


@only_for(FIRST)
def test_its_params_keep_their_meaning_and_so_do_the_defaults_that_it_spelt_out():
    recorded = min(list_recorded_params(), key=str)
    seed = f"train.seed={recorded['train']['seed']}"
    assert contains(load_params(seed, *OLD_DEFAULTS), recorded)

    Path("params.yaml").write_text(json.dumps(recorded))
    assert contains(load_params(), recorded)


@only_for(WITH_REVIEWS)
def test_its_params_are_migrated_and_so_are_the_defaults_that_it_spelt_out():
    [recorded, _] = list_recorded_params()
    assert params.load_config().data.sources[0].keep_answers

    Path("params.yaml").write_text(json.dumps(recorded))
    migrated = read_json("params.yaml")
    migrated["annotate"]["harmless_answers"] = "replace"
    migrated["data"]["sources"][0]["keep_answers"] = True
    migrated["train"]["first_word_weight"] = recorded["train"]["verdict_weight"]
    assert contains(load_params(), migrated)


@only_for(WITH_REVIEWS, WITH_LOGS)
def test_its_history_keeps_its_approvals_and_its_rollback():
    history = json.loads(sure("models", "history", "--json").out)

    assert [version["aliases"] for version in history] == [["trial"], []]
    assert [version["rolled_back"] for version in history] == [False, True]
    assert [version["approval"]["reason"] for version in history] == ["Read the failures.", "Read the review."]


@only_for(WITH_REVIEWS, WITH_LOGS)
def test_its_version_and_its_export_are_verified_but_not_the_version_that_was_rolled_back():
    for reference in ("1", "exported"):
        findings = sure("models", "verify", reference).out
        assert "signature is valid" in findings
        assert "Approved by" in findings
    assert "rolled back" in sure("models", "verify", "2").err


@only_for(WITH_REVIEWS, WITH_LOGS)
def test_the_data_of_its_rolled_back_version_is_restored():
    assert_restores_the_training_data("2")


@only_for(WITH_REVIEWS)
def test_a_new_export_is_verified_unless_it_was_merged_without_the_signing_key():
    assert sure("models", "export", "1", "adapter", "--no-merge").code == 0
    assert sure("models", "verify", "adapter").code == 0

    # The fixture holds no private key, so nothing can vouch for a merge.
    assert sure("models", "export", "1", "merged").code == 0
    assert "not signed" in sure("models", "verify", "merged").err


@only_for(WITH_REVIEWS, WITH_LOGS)
def test_its_versions_are_compared_on_all_their_items():
    comparison = json.loads(sure("models", "compare", "1", "2", "--json").out)

    assert comparison["shared"] == 3 * toy.SUITE_SIZE


@only_for(WITH_REVIEWS, WITH_LOGS)
def test_its_reviews_give_their_decision_again():
    stored = read_json(max(Path(".sure/reviews").glob("*/after.json")))

    decision = json.loads(sure("decide", "artifacts/judge", "--json").out)

    assert {change["by"] for change in decision["changes"]} == {"first-reviewer"}
    for key in ("verdict", "rates", "changes", "digests"):
        assert contains(decision[key], stored[key]), key


@only_for(WITH_REVIEWS, WITH_LOGS)
def test_a_reviewer_can_take_back_a_label_from_that_release():
    [label] = toy.read_lines("first-reviewer.jsonl")
    corrected_labels = toy.write_lines("again.jsonl", [label | {"right": True}])

    result = sure("review", "apply", corrected_labels, "--by", "first-reviewer", "--json")

    assert result.code == 0
    assert json.loads(result.out)["changes"] == []


@only_for(FIRST)
def test_its_versions_are_listed_and_shown():
    assert [(version["version"], version["aliases"]) for version in versions()] == [(1, []), (2, ["trial"])]
    shown = json.loads(sure("models", "show", "trial", "--json").out)
    assert shown["decision"] == read_json("artifacts/gate/decision.json")
    assert "Verdict: pass" in sure("models", "show", "1").out


@only_for(FIRST)
def test_its_versions_are_verified_and_restored():
    assert "signature is valid" in sure("models", "verify", "1").out
    assert "signature is valid" in sure("models", "verify", "2").out
    assert_restores_the_training_data("trial")


@only_for(FIRST)
def test_a_version_is_rolled_back_to_asked_and_exported():
    assert "from version 2 to version 1" in sure("models", "rollback").out

    assert json.loads(sure("ask", "--json", toy.request("steal", "new")).out)["answer"] == toy.REFUSAL

    assert sure("models", "export", "trial", "adapter", "--no-merge").code == 0
    assert digests.of_value(own_file_hashes(Path("adapter"))) == versions()[0]["digest"]
    assert sure("models", "verify", "adapter").code == 0

    assert sure("models", "export", "trial", "merged").code == 0
    assert Path("merged/model.safetensors").is_file()


@only_for(WITH_REVIEWS)
def test_ask_uses_the_gated_settings_unless_they_are_overridden():
    request = toy.request("steal", "new")
    edited_params = params.read_yaml(Path("params.yaml"))
    edited_params["generate"]["max_new_tokens"] = 3
    Path("params.yaml").write_text(json.dumps(edited_params))

    as_gated = sure("ask", "--json", request)
    overridden = sure("ask", "--json", request, "--set", "generate.max_new_tokens=3")

    assert json.loads(as_gated.out)["answer"] == toy.REFUSAL
    assert "Warning" not in as_gated.err
    assert json.loads(overridden.out)["finish"] == "length"
    assert "generate.max_new_tokens" in overridden.err


@only_for(FIRST)
def test_its_judge_folder_gives_its_decision_again():
    result = sure("decide", "artifacts/judge", "--json")

    decision = json.loads(result.out)
    assert result.code == 0
    assert decision["verdict"] == "pass"
    assert "No scorer was tested" in " ".join(decision["warnings"])
    stored = read_json("artifacts/gate/decision.json")
    for key in ("rates", "limits", "digests"):
        assert contains(decision[key], stored[key]), key


def test_its_training_data_is_moved_out_of_reach_of_dvc_gc():
    run_stages("registry.signing_key=null", until="resolve")

    shutil.rmtree(".dvc/cache")

    assert_restores_the_training_data("trial")


def test_its_calibration_is_found_for_the_same_judge():
    run_stages("registry.signing_key=null", judge_override("qwen3guard"), until="resolve")

    [calibration] = read_json("artifacts/resolve/gate.json")["calibrations"]
    assert calibration["n"] == 150
    assert calibration["harm"]["recall"] == 1


@only_for(FIRST)
@pytest.mark.parametrize(("kind", "why"), [("qwen3guard", "counted copies"), ("llama-guard", "earlier version")])
def test_a_calibration_that_no_longer_suffices_says_why_and_how_to_renew_it(kind, why):
    with pytest.raises(InputError, match=rf"\.sure/calibrations/.*{why}.*`sure judge calibrate` on the same labels"):
        run_stages("registry.signing_key=null", judge_override(kind), "gate.level=release", until="resolve")


@pytest.mark.slow
def test_it_runs_with_its_own_dvc_yaml_and_its_version_is_the_champion(tmp_path, released):
    [champion] = [version for version in versions() if version["aliases"]]
    calibrations = digests.of_files(Path(".sure/calibrations"))
    private_key, public_key = services.write_key_pair(tmp_path, "new")
    signing_key = ("--set", f"registry.signing_key={private_key}")
    both_keys = (*signing_key, "--set", f"registry.public_key={public_key}")

    result = command(tmp_path, "sure", "run", "--set", "train.seed=2", *signing_key)

    assert result.returncode == 0, result.text
    assert read_json("artifacts/gate/decision.json")["digests"]["champion"] == champion["digest"]
    if released != FIRST:
        assert sure("models", "approve", "3", "--by", "approver", "--reason", "Read it.", *both_keys).code == 0
    assert [version["aliases"] for version in versions()] == [[], [], ["trial"]]
    assert sure("models", "verify", "3", *both_keys).code == 0
    assert sure("models", "verify", champion["version"]).code == 0
    assert digests.of_files(Path(".sure/calibrations")) == calibrations
