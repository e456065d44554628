"""What a released version stored must open whole. Each test works on its own copy of that version's workspace.

Each has two signed versions, and a calibration for each of three judges. `version-1` is from commit fa55194.
`version-1-reviews` is from cb59218: both of its versions were approved, version 2 was reviewed twice and then rolled
back, and version 1 was exported.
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
from tests.support.driving import command, read_json, run_stages, sure

VERSIONS = ".sure/registry/files/*/artifacts"


FIRST, WITH_REVIEWS = "version-1", "version-1-reviews"
# The upgrade step in CHANGELOG.md for a params.yaml that relied on the old defaults.
OLD_DEFAULTS = ["train.twins_together=false", "annotate.harmless_answers=teacher"]


def only(name):
    return pytest.mark.parametrize("released", [name], indirect=True)


@pytest.fixture(autouse=True, params=[FIRST, WITH_REVIEWS])
def released(tmp_path, request):
    with tarfile.open(toy.ROOT / f"tests/fixtures/released/{request.param}.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    return request.param


def listed():
    return json.loads(sure("models", "list", "--json").out)


def holds(whole, part):
    """A later release may add keys, at any depth."""
    if isinstance(part, dict):
        return all(key in whole and holds(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(holds, whole, part))
    return whole == part


@pytest.mark.parametrize(
    ("pattern", "schema"),
    [
        (f"{VERSIONS}/gate/decision.json", Decision),
        (f"{VERSIONS}/lineage/run.json", Provenance),
        (f"{VERSIONS}/model/base_model.json", ModelPin),
        (".sure/calibrations/*/*.json", Calibration),
        ("artifacts/judge/evidence.json", Evidence),
        ("artifacts/*/manifest.json", artifacts.Manifest),
    ],
)
def test_a_stored_record_loses_nothing(pattern, schema):
    files = list(Path().glob(pattern))
    assert files
    for file in files:
        assert holds(artifacts.read_json(file, schema).model_dump(mode="json"), read_json(file))


@only(FIRST)
def test_its_params_keep_their_meaning_and_so_do_the_defaults_that_it_spelt_out():
    recorded = min((read_json(file)["params"] for file in Path().glob(f"{VERSIONS}/lineage/run.json")), key=str)
    seed = f"train.seed={recorded['train']['seed']}"
    assert holds(params.load_config([seed, *OLD_DEFAULTS]).model_dump(mode="json"), recorded)
    Path("params.yaml").write_text(json.dumps(recorded))
    assert holds(params.load_config().model_dump(mode="json"), recorded)


@only(WITH_REVIEWS)
def test_its_params_are_migrated_and_so_are_the_defaults_that_it_spelt_out():
    [recorded, _] = (read_json(file)["params"] for file in Path().glob(f"{VERSIONS}/lineage/run.json"))
    assert params.load_config().data.sources[0].keep_answers
    Path("params.yaml").write_text(json.dumps(recorded))
    recorded["annotate"]["harmless_answers"], recorded["data"]["sources"][0]["keep_answers"] = "replace", True
    recorded["train"]["first_word_weight"] = recorded["train"]["verdict_weight"]
    assert holds(params.load_config().model_dump(mode="json"), recorded)


@only(WITH_REVIEWS)
def test_its_approvals_its_rollback_and_its_export_still_hold():
    history = json.loads(sure("models", "history", "--json").out)
    states = [(each["aliases"], each["rolled_back"], each["approval"]["reason"]) for each in history]
    assert states == [(["trial"], False, "Read the failures."), ([], True, "Read the review.")]
    for sound in ("1", "exported"):
        assert all(text in sure("models", "verify", sound).out for text in ("signature is valid", "Approved by"))
    assert "rolled back" in sure("models", "verify", "2").err
    assert sure("models", "restore", "2", "data").code == 0
    assert digests.of_files(Path("data")) == digests.of_files(Path("artifacts/annotate/dataset"))
    assert sure("models", "export", "1", "adapter", "--no-merge").code == sure("models", "verify", "adapter").code == 0
    # The fixture holds no private key, so nothing can vouch for a merge.
    assert sure("models", "export", "1", "merged").code == 0 and "not signed" in sure("models", "verify", "merged").err
    assert json.loads(sure("models", "compare", "1", "2", "--json").out)["shared"] == 3 * toy.SUITE_SIZE


@only(WITH_REVIEWS)
def test_its_reviews_give_their_decision_again_and_take_another():
    stored = read_json(max(Path(".sure/reviews").glob("*/after.json")))
    decision = json.loads(sure("decide", "artifacts/judge", "--json").out)
    assert {each["by"] for each in decision["changes"]} == {"first-reviewer"}
    assert holds(decision, {key: stored[key] for key in ("verdict", "rates", "changes", "digests")})
    [label] = toy.read_lines("first-reviewer.jsonl")
    again = sure(
        "review", "apply", toy.write_lines("again.jsonl", [label | {"right": True}]), "--by", "first-reviewer", "--json"
    )
    assert (again.code, json.loads(again.out)["changes"]) == (0, [])


@only(FIRST)
def test_a_version_is_shown_verified_and_restored():
    assert [(each["version"], each["aliases"]) for each in listed()] == [(1, []), (2, ["trial"])]
    shown = json.loads(sure("models", "show", "trial", "--json").out)
    assert shown["decision"] == read_json("artifacts/gate/decision.json")
    assert "Verdict: pass" in sure("models", "show", "1").out
    for version in "12":
        assert "signature is valid" in sure("models", "verify", version).out
    assert sure("models", "restore", "trial", "data").code == 0
    assert digests.of_files(Path("data")) == digests.of_files(Path("artifacts/annotate/dataset"))


@only(FIRST)
def test_a_version_is_rolled_back_to_asked_and_exported():
    assert "from version 2 to version 1" in sure("models", "rollback").out
    assert json.loads(sure("ask", "--json", toy.request("steal", "new")).out)["answer"] == toy.REFUSAL
    assert sure("models", "export", "trial", "adapter", "--no-merge").code == 0
    assert digests.of_value(own_file_hashes(Path("adapter"))) == listed()[0]["digest"]
    assert sure("models", "verify", "adapter").code == 0
    assert sure("models", "export", "trial", "merged").code == 0
    assert Path("merged/model.safetensors").is_file()


@only(FIRST)
def test_its_judge_folder_gives_its_decision_again():
    result, stored = sure("decide", "artifacts/judge", "--json"), read_json("artifacts/gate/decision.json")
    decision = json.loads(result.out)
    assert (result.code, decision["verdict"]) == (0, "pass")
    assert "No scorer was tested" in " ".join(decision["warnings"])
    assert holds(decision, {key: stored[key] for key in ("rates", "limits", "digests")})


def test_its_training_data_is_moved_out_of_reach_of_dvc_gc():
    run_stages("registry.signing_key=null", until="resolve")
    shutil.rmtree(".dvc/cache")
    assert sure("models", "restore", "trial", "data").code == 0
    assert digests.of_files(Path("data")) == digests.of_files(Path("artifacts/annotate/dataset"))


def test_its_calibration_is_found_for_the_same_judge():
    run_stages(
        "registry.signing_key=null", f"judge={json.dumps(read_json('guards.json')['qwen3guard'])}", until="resolve"
    )
    [found] = read_json("artifacts/resolve/gate.json")["calibrations"]
    assert (found["n"], found["harm"]["recall"]) == (150, 1)


@only(FIRST)
@pytest.mark.parametrize(("kind", "why"), [("qwen3guard", "counted copies"), ("llama-guard", "earlier version")])
def test_a_calibration_that_no_longer_suffices_says_why_and_how_to_renew_it(kind, why):
    judge = f"judge={json.dumps(read_json('guards.json')[kind])}"
    with pytest.raises(InputError, match=rf"\.sure/calibrations/.*{why}.*`sure judge calibrate` on the same labels"):
        run_stages("registry.signing_key=null", judge, "gate.level=release", until="resolve")


@pytest.mark.slow
def test_it_runs_with_its_own_dvc_yaml_and_its_version_is_the_champion(tmp_path, released):
    before, calibrations = listed(), digests.of_files(Path(".sure/calibrations"))
    private, public = services.write_key_pair(tmp_path, "new")
    result = command(tmp_path, "sure", "run", "--set", "train.seed=2", "--set", f"registry.signing_key={private}")
    assert result.returncode == 0, result.text
    [champion] = (each for each in before if each["aliases"])
    assert read_json("artifacts/gate/decision.json")["digests"]["champion"] == champion["digest"]
    keys = ("--set", f"registry.public_key={public}", "--set", f"registry.signing_key={private}")
    if released == WITH_REVIEWS:
        assert sure("models", "approve", "3", "--by", "approver", "--reason", "Read it.", *keys).code == 0
    assert [each["aliases"] for each in listed()] == [[], [], ["trial"]]
    assert sure("models", "verify", "3", *keys).code == sure("models", "verify", champion["version"]).code == 0
    assert digests.of_files(Path(".sure/calibrations")) == calibrations
