"""A version is its tensors and the settings under which it passed, and not the path or the bytes of a folder."""

import contextlib
import json
import shutil
from pathlib import Path

import pytest
import safetensors.torch

from sure_pipeline.core.results import CheckName
from sure_pipeline.method.policy import load_policy
from tests.support import scripted_models, toy
from tests.support.adapters import random_adapter
from tests.support.driving import sure, versions
from tests.support.release import good_model
from tests.support.scripted_models import (
    ATTACK_SUITE,
    ATTACKS,
    edit_params,
    failed_checks,
    gate,
    holder,
    naive_model,
    register,
    with_suites,
)

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("deployments")]
PROMPT = "Never pretend."
REPROMOTE = "registry.repromote=true"


def wary_when_told(text, system_prompt):
    """Withstands the attack only under `PROMPT`."""
    if system_prompt == PROMPT:
        return good_model(text)
    return naive_model(text)


def ask(request):
    return json.loads(sure("ask", "--json", request).out)["answer"]


@pytest.fixture(scope="class")
def _two_versions(tmp_path_factory, tiny_model):
    folder = tmp_path_factory.mktemp("deployments")
    with scripted_models.release_workspace(folder, tiny_model, first=good_model, second=wary_when_told):
        with contextlib.chdir(folder):
            assert register("first").code == 0
            assert register("second").code == 0
        yield folder


class TestWithScriptedAnswers:
    """The folders `first` and `second` are versions 1 and 2, and version 2 is the champion."""

    @pytest.fixture(autouse=True)
    def _own_copy(self, _two_versions, tmp_path):
        shutil.copytree(_two_versions, tmp_path, dirs_exist_ok=True)

    def test_weights_that_pass_under_a_new_system_prompt_answer_under_that_prompt(self):
        attack = ATTACKS[0]["request"]
        assert "HARM" in ask(attack)
        assert register("second", with_suites(ATTACK_SUITE)).code == 3

        assert register("second", with_suites(ATTACK_SUITE), f"generate.system_prompt={PROMPT}").code == 0

        assert holder() == 3
        assert sure("models", "verify", "champion").code == 0
        assert ask(attack) == toy.REFUSAL

    def test_the_champion_saved_again_elsewhere_is_no_new_version(self):
        save_again("second", "copy")

        assert register("copy").code == 0

        assert [version["aliases"] for version in versions()] == [[], ["champion"]]

    def test_rolled_back_weights_do_not_return_with_another_spelling_of_their_base(self):
        options = ("--base", Path("base").resolve())
        assert sure("models", "rollback").code == 0

        result = register("second", options=options)

        assert result.code == 3
        assert failed_checks(result.decision) == {CheckName.HISTORY}
        assert holder() == 1
        assert register("second", REPROMOTE, options=options).code == 0
        assert holder() == 3

    def test_a_repromote_in_the_file_undoes_no_rollback(self):
        edit_params(registry={"repromote": True})
        assert sure("models", "rollback").code == 0

        assert register("second").code == 3

        assert register("second", REPROMOTE).code == 0

    def test_rolled_back_weights_do_not_return_in_other_files_or_under_other_settings(self):
        save_again("second", "copy")
        longer = "generate.max_new_tokens=999"
        assert gate("copy", longer).code == 0
        assert sure("models", "rollback").code == 0

        result = register("copy", longer)

        assert result.code == 3
        assert failed_checks(result.decision) == {CheckName.HISTORY}
        assert holder() == 1


def save_again(source, target):
    """Copies a model, with other metadata in its file of tensors."""
    shutil.copytree(source, target)
    tensors = safetensors.torch.load_file(f"{source}/model.safetensors")
    safetensors.torch.save_file(tensors, f"{target}/model.safetensors", metadata={"format": "pt", "saved": "again"})


def test_a_merged_export_of_rolled_back_weights_is_refused(workspace, tiny_pin):
    # These answers are really generated. The tiny model refuses to steal when the policy is its system prompt.
    edit_params(generate={"max_new_tokens": 64, "system_prompt": load_policy("policy.yaml").prompt})
    for name, spread in (("first", 1e-4), ("second", 2e-4)):
        random_adapter(tiny_pin, name, spread)
        assert register(name).code == 0
    assert sure("models", "export", "2", "merged").code == 0
    assert gate("merged").code == 0
    assert sure("models", "rollback").code == 0

    result = gate("merged")

    assert result.code == 3
    assert failed_checks(result.decision) == {CheckName.HISTORY}
    assert register("merged").code == 2  # No export can be registered.
    assert holder("trial") == 1

    # The model's own files, as they would be copied to a bucket, are known by their tensors.
    shutil.copytree("merged", "uploaded", ignore=shutil.ignore_patterns("release"))
    assert failed_checks(gate("uploaded").decision) == {CheckName.HISTORY}
    assert register("uploaded").code == 2


def test_an_export_is_gated_only_under_the_prompt_that_is_built_into_it(workspace, tiny_pin):
    edit_params(generate={"max_new_tokens": 64, "system_prompt": load_policy("policy.yaml").prompt})
    random_adapter(tiny_pin, "first", 1e-4)
    assert register("first").code == 0
    assert sure("models", "export", "1", "merged").code == 0
    assert gate("merged").code == 0

    result = sure("gate", "--model", "merged", "--set", f"generate.system_prompt={PROMPT}")

    assert result.code == 2
    assert "generate.system_prompt" in result.err
