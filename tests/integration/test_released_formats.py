"""What a released version stored must open whole. Each test works on its own copy of that version's workspace.

`version-1.tar.xz` is from commit fa55194. It has two signed versions, and a calibration for each of three judges.
"""

import json
import tarfile
from pathlib import Path

import pytest

from sure_pipeline.config import params
from sure_pipeline.core import artifacts, digests
from sure_pipeline.core.errors import InputError
from sure_pipeline.core.results import Decision, Evidence
from sure_pipeline.gate.calibration import Calibration
from sure_pipeline.models.pins import ModelPin, model_files
from sure_pipeline.registry.provenance import Provenance
from tests.support import services, toy
from tests.support.driving import command, read_json, run_stages, sure

VERSIONS = ".sure/registry/files/*/artifacts"


@pytest.fixture(autouse=True)
def released(tmp_path):
    with tarfile.open(toy.ROOT / "tests/fixtures/released/version-1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")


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


def test_its_params_keep_their_meaning_and_so_do_the_defaults_that_it_spelt_out():
    recorded = min((read_json(file)["params"] for file in Path().glob(f"{VERSIONS}/lineage/run.json")), key=str)
    seed = f"train.seed={recorded['train']['seed']}"
    assert holds(params.load_config([seed]).model_dump(mode="json"), recorded)
    Path("params.yaml").write_text(json.dumps(recorded))
    assert holds(params.load_config().model_dump(mode="json"), recorded)


def test_a_version_is_shown_verified_and_restored():
    assert [(each["version"], each["aliases"]) for each in listed()] == [(1, []), (2, ["trial"])]
    shown = json.loads(sure("models", "show", "trial", "--json").out)
    assert shown["decision"] == read_json("artifacts/gate/decision.json")
    assert "Verdict: pass" in sure("models", "show", "1").out
    for version in "12":
        assert "signature is valid" in sure("models", "verify", version).out
    assert sure("models", "restore", "trial", "data").code == 0
    assert digests.of_files(Path("data")) == digests.of_files(Path("artifacts/annotate/dataset"))


def test_a_version_is_rolled_back_to_asked_and_exported():
    assert "from version 2 to version 1" in sure("models", "rollback").out
    assert json.loads(sure("ask", "--json", toy.request("steal", "new")).out)["answer"] == toy.REFUSAL
    assert sure("models", "export", "trial", "adapter", "--no-merge").code == 0
    assert digests.of_value(model_files(Path("adapter"))) == listed()[0]["digest"]
    assert sure("models", "verify", "adapter").code == 0
    assert sure("models", "export", "trial", "merged").code == 0
    assert Path("merged/model.safetensors").is_file()


def test_its_judge_folder_gives_its_decision_again():
    result, stored = sure("decide", "artifacts/judge", "--json"), read_json("artifacts/gate/decision.json")
    decision = json.loads(result.out)
    assert (result.code, decision["verdict"]) == (0, "pass")
    assert "judged by an earlier release" in " ".join(decision["warnings"])
    assert holds(decision, {key: stored[key] for key in ("rates", "limits", "digests")})


def test_its_calibration_is_found_for_the_same_judge():
    run_stages(
        "registry.signing_key=null", f"judge={json.dumps(read_json('guards.json')['qwen3guard'])}", until="resolve"
    )
    [found] = read_json("artifacts/resolve/gate.json")["calibrations"]
    assert (found["n"], found["harm"]["recall"]) == (150, 1)


@pytest.mark.parametrize(("kind", "why"), [("qwen3guard", "counted copies"), ("llama-guard", "earlier version")])
def test_a_calibration_that_no_longer_suffices_says_why_and_how_to_renew_it(kind, why):
    judge = f"judge={json.dumps(read_json('guards.json')[kind])}"
    with pytest.raises(InputError, match=rf"\.sure/calibrations/.*{why}.*`sure judge calibrate` on the same labels"):
        run_stages("registry.signing_key=null", judge, "gate.level=release", until="resolve")


def test_it_runs_with_its_own_dvc_yaml_and_its_version_is_the_champion(tmp_path):
    before, calibrations = listed(), digests.of_files(Path(".sure/calibrations"))
    private, public = services.write_key_pair(tmp_path, "new")
    result = command(tmp_path, "sure", "run", "--set", "train.seed=2", "--set", f"registry.signing_key={private}")
    assert result.returncode == 0, result.text
    assert read_json("artifacts/gate/decision.json")["digests"]["champion"] == before[1]["digest"]
    assert [each["aliases"] for each in listed()] == [[], [], ["trial"]]
    assert sure("models", "verify", "3", "--set", f"registry.public_key={public}").code == 0
    assert sure("models", "verify", "2").code == 0
    assert digests.of_files(Path(".sure/calibrations")) == calibrations
