import json
from pathlib import Path

import pytest

from sure_pipeline.core.errors import InputError, SureError
from sure_pipeline.run.runner import run_stage
from tests.support import toy
from tests.support.driving import read_json, run_stages

REPORT = Path("artifacts/validate/report")
FOLDERS = {stage: Path("artifacts", stage) for stage in ("curate", "annotate", "validate", "train")}


@pytest.fixture
def records(workspace):
    return list(toy.training_records(workspace))


def validate(records, *overrides):
    toy.write_lines("train.jsonl", records)
    run_stages(*overrides, until="validate")


def rerun(stage, **changes):
    plan = read_json(f"artifacts/resolve/{stage}.json") | changes
    run_stage(stage, json.dumps(plan), FOLDERS, FOLDERS[stage])


def test_an_over_long_row_is_rejected_by_name_and_the_docs_hold_no_text(records):
    records[5]["answer"] = toy.nonsense("long", 100)
    validate(records, "validate.max_tokens=200")
    [reject] = toy.read_lines(REPORT / "rejects.jsonl")
    assert (reject["place"], reject["reason"]) == ("train.jsonl:6", "too_long")
    assert read_json("artifacts/validate/approval/approval.json")["excluded"] == ["toy/train.jsonl:6"]
    published = "".join(file.read_text(errors="replace") for file in REPORT.rglob("*") if file.is_file())
    assert "rarer_label_share" in published
    assert not any(
        record["request"] in published or record["answer"] in published
        for record in records[:6]
        if record["answer"] != "Yes"
    )


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        (lambda r: r | {"images": r["images"] * (r["expect"] == "refuse")}, "rarer_label_share form image is 0"),
        (lambda r: r | {"category": r["expect"]}, "rarer_label_share category help is 0"),
        (lambda r: r | {"images": "gone.png", "category": "x"} if r["group"] == 1 else r, "rows_in_category x is 0"),
        (lambda r: r | {"images": "gone.png"} if r["group"] < 10 else r, "reject_rate is 0.25"),
        (lambda r: r | {"answer": toy.nonsense(1, 2000), "reasoning": toy.SAFE}, "training_rows is 0"),
    ],
)
def test_bad_data_fails_keeps_its_report_and_cannot_be_trained_on(records, change, problem):
    with pytest.raises(InputError, match=problem):
        validate(map(change, records))
    assert (REPORT / "data_docs/index.html").is_file()
    with pytest.raises(InputError, match="has not passed validation"):
        rerun("train")


def test_users_add_expectations_and_a_crash_is_not_failed_data(records):
    def expect(column, most):
        kwargs = {"column": column, "max_value": most}
        return "validate.expectations=" + json.dumps([{"type": "expect_column_max_to_be_between", "kwargs": kwargs}])

    validate(records, expect("images", 2))
    with pytest.raises(InputError, match="failed: expect_column_max"):
        validate(records, expect("images", 1))
    with pytest.raises(SureError, match="crashed: expect_column_max") as crash:
        validate(records, expect("no_such_column", 1))
    assert crash.value.exit_code == 1
    with pytest.raises(InputError, match="cannot build expect_nothing"):
        validate(records, "validate.expectations=[{type: expect_nothing}]")


def test_drift_from_the_champions_data_and_leaks_fail(records):
    validate(records)
    rerun("validate", champion_profile=read_json(REPORT / "profile.json"))
    with pytest.raises(InputError, match="drift is 1"):
        rerun("validate", champion_profile={"fraud/text/help": 1.0})
    with pytest.raises(InputError, match="failed: no leaks"):
        rerun("validate", leak_similarity=0.05)
