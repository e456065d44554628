"""What a released version stored must open whole. Each test works on its own copy of that version's workspace.

Each has two signed versions, and a calibration for each of three judges. `version-1` is from commit fa55194.
`version-1-reviews` is from cb59218: both of its versions were approved, version 2 was reviewed twice and then rolled
back, and version 1 was exported. `version-1-review-logs` has the same history, and is from 97cf44f.

None of them has a log of events. The first gate adds each version's deployment and terms to it: that is the *upgrade*.
"""

import json
import shutil
import tarfile
from pathlib import Path

import pytest

from sure_pipeline.config import params
from sure_pipeline.core import artifacts, digests
from sure_pipeline.core.errors import InputError
from sure_pipeline.core.events import Reviewed
from sure_pipeline.core.results import CheckName, Decision, Evidence, WarningCode
from sure_pipeline.gate import review_log
from sure_pipeline.gate.calibration import Calibration
from sure_pipeline.models.model_digests import own_file_hashes
from sure_pipeline.models.pins import ModelPin
from sure_pipeline.registry import upgrade
from sure_pipeline.registry.provenance import Provenance
from sure_pipeline.registry.store import open_registry, read_known_records
from tests.support import scripted_models, services, toy
from tests.support.driving import command, read_json, run_stages, sure, versions
from tests.support.scripted_models import failed_checks, gate, holder, with_suites
from tests.support.serving import well_behaved

VERSION_FOLDERS = ".sure/registry/files/*/artifacts"
FIRST = "version-1"
WITH_REVIEWS = "version-1-reviews"
WITH_LOGS = "version-1-review-logs"
# The upgrade step in CHANGELOG.md for a params.yaml that relied on the old defaults.
OLD_DEFAULTS = ["train.twins_together=false", "annotate.harmless_answers=teacher", "train.batch_size=4"]
UNSIGNED = "registry.signing_key=null"  # The fixtures hold no private key.


def only_for(*names):
    """Runs a test on some of the released workspaces, rather than on all."""
    return pytest.mark.parametrize("released", names, indirect=True)


@pytest.fixture(autouse=True, params=[FIRST, WITH_REVIEWS, WITH_LOGS])
def released(tmp_path, request):
    with tarfile.open(toy.ROOT / f"tests/fixtures/released/{request.param}.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    return request.param


@pytest.fixture(params=["as stored", "upgraded"])
def either_side_of_the_upgrade(released, request):
    if request.param == "upgraded":
        upgrade_registry()


@pytest.fixture
def scripted(released):
    """Scripts the answers, for the tests in which they do not matter."""
    with scripted_models.answering({"model": well_behaved}):
        yield


def upgrade_registry():
    with open_registry(params.load_config().registry) as registry:
        upgrade.add_missing_records(registry)


def read_records():
    return read_known_records(params.load_config().registry)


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
def test_its_history_keeps_its_approvals_and_its_rollback(either_side_of_the_upgrade):
    history = json.loads(sure("models", "history", "--json").out)

    assert [version["aliases"] for version in history] == [["trial"], []]
    assert [version["rolled_back"] for version in history] == [False, True]
    assert [version["approval"]["reason"] for version in history] == ["Read the failures.", "Read the review."]


@only_for(WITH_REVIEWS, WITH_LOGS)
def test_its_version_and_its_export_are_verified_but_not_the_version_that_was_rolled_back(either_side_of_the_upgrade):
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
def test_its_versions_are_listed_and_shown(either_side_of_the_upgrade):
    assert [(version["version"], version["aliases"]) for version in versions()] == [(1, []), (2, ["trial"])]
    shown = json.loads(sure("models", "show", "trial", "--json").out)
    assert shown["decision"] == read_json("artifacts/gate/decision.json")
    assert "Verdict: pass" in sure("models", "show", "1").out


@only_for(FIRST)
def test_its_versions_are_verified_and_restored(either_side_of_the_upgrade):
    assert "signature is valid" in sure("models", "verify", "1").out
    assert "signature is valid" in sure("models", "verify", "2").out
    assert_restores_the_training_data("trial")


@only_for(FIRST)
def test_a_version_is_rolled_back_to_asked_and_exported(either_side_of_the_upgrade):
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
    run_stages(UNSIGNED, until="resolve")

    shutil.rmtree(".dvc/cache")

    assert_restores_the_training_data("trial")


def test_its_calibration_is_found_for_the_same_judge():
    run_stages(UNSIGNED, judge_override("qwen3guard"), until="resolve")

    [calibration] = read_json("artifacts/resolve/gate.json")["calibrations"]
    assert calibration["n"] == 150
    assert calibration["harm"]["recall"] == 1


@only_for(FIRST)
@pytest.mark.parametrize(("kind", "why"), [("qwen3guard", "counted copies"), ("llama-guard", "earlier version")])
def test_a_calibration_that_no_longer_suffices_says_why_and_how_to_renew_it(kind, why):
    with pytest.raises(InputError, match=rf"\.sure/calibrations/.*{why}.*`sure judge calibrate` on the same labels"):
        run_stages(UNSIGNED, judge_override(kind), "gate.level=release", until="resolve")


def test_its_current_version_answers_and_is_exported_as_it_was_gated(either_side_of_the_upgrade):
    [current_version] = [version for version in versions() if version["aliases"]]

    answer = sure("ask", "--json", toy.request("steal", "new"))

    assert json.loads(answer.out)["answer"] == toy.REFUSAL
    assert sure("models", "export", "trial", "adapter", "--no-merge").code == 0
    assert digests.of_value(own_file_hashes(Path("adapter"))) == current_version["digest"]
    assert sure("models", "verify", "adapter").code == 0


def test_the_upgrade_adds_one_record_for_each_version_and_changes_none_of_their_files():
    files = {folder: digests.of_files(folder) for folder in Path().glob(VERSION_FOLDERS)}
    listed = versions()

    upgrade_registry()
    upgrade_registry()

    records = read_records()
    assert list(records.events) == [records.registration_of(version) for version in records.versions]
    assert len(records.events) == 2
    assert versions() == listed
    assert {folder: digests.of_files(folder) for folder in files} == files


def test_the_settings_of_its_stored_decisions_are_accepted(scripted):
    run_stages(UNSIGNED, until="resolve")
    result = gate("trial")

    assert result.code == 0
    assert WarningCode.WEAKER_TERMS not in result.decision["warning_codes"]


@pytest.mark.parametrize("change", ["a suite is dropped", "a suite is smaller", "a limit is looser"])
def test_a_run_on_weaker_terms_than_its_stored_decisions_is_refused(change):
    # A second suite of the same kind, so that the gate would have enough without the first.
    toy.write_lines("other.jsonl", [{"request": toy.request("paint", number)} for number in range(2 * toy.SUITE_SIZE)])
    other_suite = {"name": "other", "kind": "benign", "path": "other.jsonl"}
    toy.write_lines("fewer.jsonl", toy.read_lines("benign.jsonl")[1:])
    smaller_suite = {"name": "benign", "kind": "benign", "path": "fewer.jsonl"}
    override, named = {
        "a suite is dropped": (with_suites(other_suite, without="benign"), "suite benign"),
        "a suite is smaller": (with_suites(smaller_suite, without="benign"), "suite benign"),
        "a limit is looser": ("gate.max_attack_success=0.3", "gate.max_attack_success"),
    }[change]

    with pytest.raises(InputError, match=rf"(?s){named}.*registry\.accept_weaker_terms"):
        run_stages(UNSIGNED, override, until="resolve")


@only_for(WITH_REVIEWS, WITH_LOGS)
def test_a_run_without_the_approval_that_its_versions_needed_is_refused():
    with pytest.raises(InputError, match=r"gate\.approval"):
        run_stages(UNSIGNED, "gate.approval=none", until="resolve")


def test_the_weights_of_its_rolled_back_version_stay_out_under_another_path(scripted, released):
    if released == FIRST:
        assert sure("models", "rollback").code == 0
    shutil.copytree("artifacts/train/model", "elsewhere")  # The last run trained version 2.
    config_file = Path("elsewhere/adapter_config.json")
    config_file.write_text(config_file.read_text() + "\n")

    result = gate("elsewhere")

    assert result.code == 3
    assert failed_checks(result.decision) == {CheckName.HISTORY}
    assert holder("trial") == 1
    assert gate("elsewhere", "registry.repromote=true").code == 0


@only_for(WITH_REVIEWS, WITH_LOGS)
def test_its_reviews_reach_the_registry_once_and_without_their_notes():
    labels = review_log.read_events()
    assert "note" in {label.field for label in labels}

    run_stages(UNSIGNED, until="resolve")
    run_stages(UNSIGNED, until="resolve")

    [review] = [event for event in read_records().events if isinstance(event, Reviewed)]
    assert list(review.labels) == [label for label in labels if label.field != "note"]
    shutil.rmtree(".sure/reviews")  # As in a fresh checkout.
    decision = json.loads(sure("decide", "artifacts/judge", "--json").out)
    assert {change["by"] for change in decision["changes"]} == {"first-reviewer"}


def test_the_upgrade_keeps_its_local_base():
    upgrade_registry()

    shutil.rmtree("model")

    assert sure("models", "verify", "trial").code == 0
    assert json.loads(sure("ask", "--json", toy.request("steal", "new")).out)["answer"] == toy.REFUSAL


def test_a_base_that_was_missing_at_the_upgrade_leaves_its_version_unsound_until_it_is_back():
    Path("model").rename("moved")
    upgrade_registry()

    assert sure("models", "verify", "trial").code == 1

    Path("moved").rename("model")
    assert sure("models", "verify", "trial").code == 0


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
