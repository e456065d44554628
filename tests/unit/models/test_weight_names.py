"""A full model whose tensors have other names than its layers is refused with the cause, and never run as its base."""

import shutil

import pytest
import safetensors.torch
import torch

from tests.unit.models.test_unused_files import GATED, REFUSED, gate


def save_changed(model, change):
    """Copies a model, with the tensors that `change` returns, and returns the copy's folder."""
    shutil.rmtree("changed", ignore_errors=True)
    shutil.copytree(model, "changed")
    tensors = change(safetensors.torch.load_file("changed/model.safetensors"))
    safetensors.torch.save_file(tensors, "changed/model.safetensors", {"format": "pt"})
    return "changed"


def add_to_a_layer(suffix):
    def change(tensors):
        weight = next(name for name in tensors if name.endswith("gate_proj.weight"))
        return tensors | {weight.removesuffix("weight") + suffix: torch.ones(2, 2)}

    return change


def add_prefix(prefix):
    return lambda tensors: {prefix + name: tensor for name, tensor in tensors.items()}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (add_to_a_layer("lora_A.default.weight"), "unmerged LoRA"),
        (add_to_a_layer("weight_scale"), "weight_scale, which would not be loaded"),
        (add_prefix("_orig_mod."), "`_orig_mod.`"),
        (add_prefix("module."), "`module.`"),
        (add_prefix("base_model.model."), "`base_model.model.`"),
    ],
)
def test_tensors_that_would_be_skipped_are_refused(tiny_model, change, cause):
    result = gate(save_changed(tiny_model, change), tiny_model)

    assert result.code == REFUSED
    assert cause in result.err


def test_a_separate_part_that_changes_no_answer_is_accepted(tiny_model):
    with_value_head = save_changed(tiny_model, lambda tensors: tensors | {"v_head.summary.weight": torch.ones(2, 2)})

    assert gate(with_value_head, tiny_model).code == GATED
