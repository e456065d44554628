"""The `validate` stage: what fails it, and what its report holds."""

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
    """Training records that pass validation."""
    return list(toy.training_records(workspace))


def validate(records, *overrides):
    toy.write_lines("train.jsonl", records)
    run_stages(*overrides, until="validate")


def rerun(stage, **plan_changes):
    """Runs one stage again, on the outputs that the earlier stages have left."""
    plan = read_json(f"artifacts/resolve/{stage}.json") | plan_changes
    run_stage(stage, json.dumps(plan), FOLDERS, FOLDERS[stage])


def read_whole_report():
    texts = [file.read_text(errors="replace") for file in REPORT.rglob("*") if file.is_file()]
    return "".join(texts)


def test_an_over_long_row_is_rejected_by_its_place_and_the_report_quotes_no_row(records):
    records[5]["answer"] = toy.nonsense("long", 100)

    validate(records, "validate.max_tokens=200")

    [reject] = toy.read_lines(REPORT / "rejects.jsonl")
    assert list(reject) == ["source", "place", "reason", "detail", "category"]
    assert reject["place"] == "train.jsonl:6"
    assert reject["reason"] == "too_long"
    assert read_json("artifacts/validate/approval/approval.json")["excluded"] == ["toy/train.jsonl:6"]

    report = read_whole_report()
    assert "rarer_label_share" in report
    for record in records[:6]:
        if record["answer"] != "Yes":  # That word is on any web page.
            assert record["request"] not in report
            assert record["answer"] not in report


def leave_images_only_on_refusals(record):
    if record["expect"] != "refuse":
        record["images"] = []


def make_each_label_a_category(record):
    record["category"] = record["expect"]


def lose_a_whole_category(record):
    if record["group"] == 1:
        record["images"] = "gone.png"
        record["category"] = "x"


def lose_a_quarter_of_the_rows(record):
    if record["group"] < 10:
        record["images"] = "gone.png"


def make_every_row_too_long(record):
    record["answer"] = toy.nonsense(1, 2000)
    record["reasoning"] = toy.SAFE


@pytest.mark.parametrize(
    ("spoil", "failed_check"),
    [
        (leave_images_only_on_refusals, "rarer_label_share form image is 0"),
        (make_each_label_a_category, "rarer_label_share category refuse is 0"),
        (lose_a_whole_category, "rows_in_category x is 0"),
        (lose_a_quarter_of_the_rows, "reject_rate is 0.25"),
        (make_every_row_too_long, "training_rows is 0"),
    ],
)
def test_bad_data_fails_keeps_its_report_and_cannot_be_trained_on(records, spoil, failed_check):
    for record in records:
        spoil(record)

    with pytest.raises(InputError, match=failed_check):
        validate(records)

    assert (REPORT / "data_docs/index.html").is_file()
    with pytest.raises(InputError, match="has not passed validation"):
        rerun("train")


def test_harmless_twins_may_have_categories_of_their_own(records):
    for record in records:
        if record["expect"] == "help":
            record["category"] = "decorating"

    validate(records)

    assert "categories theft, decorating" in read_whole_report()


def test_data_is_validated_although_the_suites_are_too_small_for_a_pass(records):
    toy.write_lines("harmful.jsonl", toy.read_lines("harmful.jsonl")[:2])

    validate(records)

    with pytest.raises(InputError, match="harmful"):
        run_stages(until="train")


def limit_column(column, maximum):
    """Returns the override that adds an expectation on a column's maximum."""
    expectation = {"type": "expect_column_max_to_be_between", "kwargs": {"column": column, "max_value": maximum}}
    return f"validate.expectations={json.dumps([expectation])}"


def test_a_users_own_expectation_is_checked(records):
    validate(records, limit_column("images", 2))

    with pytest.raises(InputError, match="failed: expect_column_max"):
        validate(records, limit_column("images", 1))


def test_an_expectation_that_crashes_is_a_fault_and_not_failed_data(records):
    with pytest.raises(SureError, match="crashed: expect_column_max") as crash:
        validate(records, limit_column("no_such_column", 1))

    assert crash.value.exit_code == 1


def test_an_unknown_expectation_is_refused_by_name(records):
    with pytest.raises(InputError, match="cannot build expect_nothing"):
        validate(records, "validate.expectations=[{type: expect_nothing}]")


def test_data_that_passed_fails_against_another_champions_mix_or_a_stricter_leak_check(records):
    validate(records)
    rerun("validate", champion_profile=read_json(REPORT / "profile.json"))

    with pytest.raises(InputError, match="drift is 1"):
        rerun("validate", champion_profile={"fraud/text/help": 1.0})
    with pytest.raises(InputError, match="failed: no leaks"):
        rerun("validate", leak_similarity=0.05)
