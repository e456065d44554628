import json
from pathlib import Path

import pytest

from sure_pipeline.config import params
from sure_pipeline.core.errors import InputError
from sure_pipeline.core.results import Judgement


def loaded(*overrides, **sections):
    Path("params.yaml").write_text(json.dumps({"model": {"name": "m"}} | sections))
    return params.load_config(overrides)


def test_harmless_answers_base_still_fills_in_missing_answers_and_keeps_given_ones():
    data = {"sources": [{"name": "ours", "path": "ours.jsonl"}]}
    for stored, keeps in (("base", True), ("replace", False)):
        config = loaded(annotate={"harmless_answers": stored}, data=data)
        assert (config.annotate.harmless_answers, config.data.sources[0].keep_answers) == ("replace", keeps)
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
    assert (judgement.defect, judgement.right) == (defect, right)
