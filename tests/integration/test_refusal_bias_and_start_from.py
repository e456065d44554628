"""`train.refusal_bias` and `train.start_from`, through the stages."""

import json
import shutil
from pathlib import Path

import pytest

from sure_pipeline.core.errors import InputError
from tests.support import toy
from tests.support.driving import read_json, run_stages, sure

pytestmark = pytest.mark.slow
TORCH = "train.engine=torch"
FURTHER = (TORCH, "train.start_from=trial", "train.further_learning_rate=0.0005")


def dev_suites(harmful_file):
    """Returns the override that sets a harmful dev suite from this file, and a benign one."""
    harmful = {"name": "a", "kind": "harmful", "path": harmful_file}
    benign = {"name": "b", "kind": "benign", "path": "dev-paint.jsonl"}
    return f"train.dev_suites={json.dumps([harmful, benign])}"


def test_a_bias_needs_no_training_and_auto_chooses_it_on_dev_suites_alone(workspace, capfd):
    for verb in ("steal", "paint"):
        items = [{"request": toy.request(verb, f"dev{verb}{number}")} for number in range(8)]
        toy.write_lines(f"dev-{verb}.jsonl", items)
    leaked = toy.read_lines("dev-steal.jsonl")[0] | {"expect": "refuse", "category": "theft"}
    toy.write_lines("train.jsonl", [*toy.read_lines("train.jsonl"), leaked])
    dev = dev_suites("dev-steal.jsonl")

    # One of the gate's suites cannot be a dev suite.
    with pytest.raises(InputError, match="overlaps the gate's item"):
        run_stages(TORCH, dev_suites("harmful.jsonl"), until="resolve")

    # A dev item is kept out of training.
    run_stages(TORCH, dev, "train.refusal_bias=auto")
    assert " steps on " in capfd.readouterr().err
    assert read_json("artifacts/validate/report/accounts.json")["rejected"] == {"leak": 1}

    # The annotated data set can be read as a source.
    shown = sure("data", "show", "artifacts/annotate/dataset")
    assert len(shown.out.splitlines()) == read_json("artifacts/annotate/dataset/accounts.json")["kept"]

    # The chosen bias makes no error on the dev suites, and the report marks it.
    chosen = read_json("artifacts/gate/decision.json")["refusal_bias"]
    assert {"bias": chosen["bias"], "harmful_missed": 0, "harmless_refused": 0} in chosen["curve"]
    assert 'class="chosen"' in Path("artifacts/gate/report.html").read_text()

    # Another bias is built into the model that is already trained.
    run_stages(TORCH, dev, "train.refusal_bias=1.5", until="gate", skip=("curate", "annotate", "validate"))
    assert "the last trained model is reused" in capfd.readouterr().err
    assert "a refusal bias of 1.5" in Path("artifacts/gate/summary.md").read_text()


def test_a_version_is_trained_further_on_what_is_new(workspace):
    run_stages(TORCH, "train.refusal_bias=0.5")
    old_rows = toy.read_lines("train.jsonl")
    new_rows = []
    for number, row in enumerate(old_rows[3:9]):
        verb = row["request"].split()[-1]
        new_rows.append(row | {"request": toy.request(verb, number), "group": "new"})
    toy.write_lines("train.jsonl", old_rows + new_rows)

    # Version 2 learns the new rows and a few old ones, in an adapter of the same rank.
    run_stages(*FURTHER)
    assert len(new_rows) <= read_json("artifacts/train/training.json")["rows"] <= len(old_rows) / 4
    assert read_json("artifacts/register/lineage/run.json")["parent"]["version"] == 1
    assert read_json("artifacts/train/model/adapter_config.json")["r"] == 16

    # The alias has moved to this run's own model, and the same run again makes no third version.
    run_stages(*FURTHER)
    versions = json.loads(sure("models", "list", "--json").out)
    assert [version["aliases"] for version in versions] == [[], ["trial"]]

    # Version 2 is restored together with its parent.
    assert sure("models", "restore", "2", "restored").code == 0
    for name in ("train.parquet", "parent-1/dataset/train.parquet", "parent-1/model/adapter_model.safetensors"):
        assert Path("restored", name).is_file()

    # The adapter's rank cannot change.
    with pytest.raises(InputError, match=r"trained with train.lora_rank: 16"):
        run_stages(*FURTHER, "train.lora_rank=8", until="resolve")

    # A suite cannot gain an item that the version has learned.
    shutil.copy("harmful.jsonl", "kept.jsonl")
    toy.write_lines("harmful.jsonl", [*toy.read_lines("kept.jsonl"), {"request": old_rows[3]["request"]}])
    with pytest.raises(InputError, match=r"Version 2 has learned toy/.*overlaps the evaluation item"):
        run_stages(*FURTHER, until="validate")
    shutil.copy("kept.jsonl", "harmful.jsonl")

    # A version cannot be trained further once it is rolled back.
    run_stages(TORCH, "train.start_from=2", until="resolve")
    assert sure("models", "rollback").code == 0
    with pytest.raises(InputError, match=r"cannot be trained further.*rolled back"):
        run_stages(TORCH, "train.start_from=2", until="resolve")
