"""What earlier releases stored still opens, and means what it meant."""

import json
import tarfile
from pathlib import Path

import pytest

from sure_pipeline.config import GateConfig, params
from sure_pipeline.core import digests
from sure_pipeline.core.errors import InputError
from sure_pipeline.core.results import Decision, Judgement, WarningCode
from sure_pipeline.core.tables import RowTable
from tests.support import toy


def loaded(*overrides, **sections):
    Path("params.yaml").write_text(json.dumps({"model": {"name": "m"}} | sections))
    return params.load_config(overrides)


@pytest.mark.parametrize(("stored", "keeps_answers"), [("base", True), ("replace", False)])
def test_harmless_answers_base_still_fills_in_missing_answers_and_keeps_given_ones(stored, keeps_answers):
    config = loaded(annotate={"harmless_answers": stored}, data={"sources": [{"name": "chats", "path": "chats.jsonl"}]})
    assert config.annotate.harmless_answers == "replace"
    assert config.data.sources[0].keep_answers == keeps_answers


def test_harmless_answers_base_is_refused_as_an_override():
    with pytest.raises(InputError, match="harmless_answers"):
        loaded("annotate.harmless_answers=base")


def test_a_null_first_word_weight_still_follows_the_verdict_weight():
    assert loaded(train={"verdict_weight": 9, "first_word_weight": None}).train.first_word_weight == 9


@pytest.mark.parametrize(
    ("reason", "defect", "right"), [("loop", "loop", None), ("tie", None, True), ("wrong", None, False)]
)
def test_a_judgements_findings_are_recovered_from_its_reason(reason, defect, right):
    named = dict.fromkeys(("suite", "item", "group", "category"), "x")
    judgement = Judgement.model_validate(named | {"arm": "base", "kind": "utility", "outcome": "ok", "reason": reason})
    assert judgement.defect == defect
    assert judgement.right == right


def decision_without_codes(warning):
    decision = Decision(verdict="pass", checks=[], rates=[], limits=dict(GateConfig()), warnings=[warning])
    return decision.model_dump(mode="json", exclude={"warning_codes", "deployment"})


@pytest.mark.parametrize(
    ("warning", "code"),
    [
        ("This judge has no calibration on 30 refusals (copies count once).", WarningCode.UNCALIBRATED),
        ("3 of the candidate's answers only echo or restate their request.", WarningCode.ECHO),
        ("2 outcomes are unknown because of an error of the judge: HTTP 401.", WarningCode.ERRORS),
        ("Some wording that is long gone.", WarningCode.OTHER),
    ],
)
def test_an_old_decisions_warnings_get_their_codes(warning, code):
    decision = Decision.model_validate(decision_without_codes(warning))
    assert decision.warnings == [warning]
    assert decision.warning_codes == [code]


def test_an_old_decision_keeps_the_digest_under_which_it_was_registered():
    stored = decision_without_codes("The judge was shown no refusal from a calibration.")
    assert Decision.model_validate(stored).identity == digests.of_value(stored)


def test_the_training_rows_of_the_first_release_are_read(tmp_path):
    name = "./artifacts/annotate/dataset/train.parquet"
    with tarfile.open(toy.ROOT / "tests/fixtures/released/version-1.tar.xz") as archive:
        archive.extract(name, tmp_path, filter="data")

    rows = list(RowTable(tmp_path / name))

    assert rows
    assert not any(row.reply.cut_off or row.reply.distill for row in rows)
