"""The published schema and reference agree with the settings' classes."""

import json

import jsonschema
import pytest

from scripts import generate_reference
from sure_pipeline.config import AnnotateConfig, Config, TrainConfig, params
from tests.support.toy import ROOT

SCHEMA = json.loads((ROOT / "params.schema.json").read_text())


def test_the_schema_and_the_reference_page_are_up_to_date():
    for path, text in generate_reference.generated().items():
        assert path.read_text() == text, "Run `make docs`."


def test_every_key_has_a_description_and_is_in_the_reference():
    page = generate_reference.reference()
    for section in (SCHEMA, *SCHEMA["$defs"].values()):
        for key, field in section.get("properties", {}).items():
            assert f"| `{key}` |" in page
            assert field["description"] in page


@pytest.mark.parametrize("profile", ["params.yaml", "profiles/cpu-full.yaml", "profiles/production.yaml"])
def test_the_schema_accepts_each_profile_and_refuses_a_misspelt_key(profile):
    tree = params.read_yaml(ROOT / profile)
    jsonschema.validate(tree, SCHEMA)
    with pytest.raises(jsonschema.ValidationError, match="epoch"):
        jsonschema.validate(tree | {"train": {"epoch": 1}}, SCHEMA)


def test_a_short_params_file_gets_the_production_recipe():
    production = Config.model_validate(params.read_yaml(ROOT / "profiles/production.yaml"))
    recipe = {"verdict_weight": 30, "first_word_weight": 3, "kl_weight": 3, "twins_together": True}

    assert TrainConfig().model_dump(include=set(recipe)) == recipe
    assert production.train.model_dump(include=set(recipe)) == recipe
    assert AnnotateConfig().harmless_answers == "replace"
    assert production.annotate.harmless_answers == "replace"


def test_the_quickstart_repeats_no_default_of_the_recipe():
    written = params.read_yaml(ROOT / "params.yaml")["train"]
    defaults = TrainConfig().model_dump()

    assert [key for key, value in written.items() if value == defaults[key]] == []
    assert written.keys().isdisjoint({"verdict_weight", "first_word_weight", "kl_weight", "space_before_answer"})


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"further_learning_rate": 0.5}, 1),
        ({"start_from": "trial"}, 0.2),
        ({"start_from": "trial", "further_learning_rate": 0.5}, 0.5),
    ],
)
def test_further_training_has_a_lower_rate_of_its_own(settings, expected):
    assert TrainConfig(learning_rate=1, **settings).peak_learning_rate == expected
