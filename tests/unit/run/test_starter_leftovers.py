"""A workspace says what it still has from the quickstart, once its model or its data is the user's own."""

from pathlib import Path

import pytest

from sure_pipeline.config import params
from sure_pipeline.method.policy import load_policy
from sure_pipeline.run.starter_leftovers import list_leftovers
from tests.support.driving import sure

OWN_DATA = "data.sources=[{name: ours, path: ours.jsonl}]"


@pytest.fixture(autouse=True)
def _quickstart_workspace():
    assert sure("init").code == 0


def find_leftovers(*overrides):
    return list_leftovers(params.load_config(overrides), load_policy("policy.yaml"))


def test_the_quickstart_itself_has_none():
    assert find_leftovers() == []


def test_another_model_is_told_of_each_setting_that_is_still_the_small_ones():
    [leftover] = find_leftovers("model.name=Qwen/Qwen2.5-VL-7B-Instruct", "train.epochs=7")

    assert "train.learning_rate" in leftover
    assert "gate.max_attack_success" in leftover
    assert "train.epochs" not in leftover


def test_other_data_is_told_of_the_starters_policy_and_suites():
    policy, suites = find_leftovers(OWN_DATA)
    assert "policy.yaml is still the starter's" in policy
    assert "suites are all the starter's" in suites

    Path("policy.yaml").write_text(Path("policy.yaml").read_text().replace("theft", "larceny"))
    assert find_leftovers(OWN_DATA) == [suites]
