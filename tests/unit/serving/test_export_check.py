"""The check that merged weights answer as the gated model does."""

from pathlib import Path
from unittest import mock

import pytest

from sure_pipeline.config import GenerateConfig
from sure_pipeline.core.errors import SureError
from sure_pipeline.inference.completions import Completion
from sure_pipeline.models import loader
from sure_pipeline.models.pins import Checkpoint
from sure_pipeline.serving import export
from sure_pipeline.serving.gated import GatedModel
from tests.support.adapters import random_adapter
from tests.unit.inference.test_batching import PROMPTS
from tests.unit.inference.test_servers import ModelWithANearTie


@pytest.mark.parametrize(("engine", "merges"), [("transformers", True), ("vllm", False)])
def test_the_adapter_is_run_merged_only_if_it_was_gated_so(tiny_pin, engine, merges):
    gated = GatedModel(random_adapter(tiny_pin, "adapter", 0.001), GenerateConfig(engine=engine))

    with mock.patch.object(loader, "load_checkpoint", wraps=loader.load_checkpoint) as load:
        export._require_same_answers(gated, Checkpoint(tiny_pin), PROMPTS[:2])

    assert load.call_args.args[0].adapter == Path("adapter")
    assert load.call_args.kwargs == {"merge_if_possible": merges}


def test_a_merge_may_differ_at_a_near_tie_and_nowhere_else(tiny_pin, monkeypatch):
    gated = GatedModel(Checkpoint(tiny_pin, Path("adapter")), GenerateConfig())
    monkeypatch.setattr("sure_pipeline.inference.local.LocalModel", lambda *_, **__: ModelWithANearTie())

    def check(merged_text):
        answers = [{0: Completion(merged_text, "stop")}, {0: Completion("ab", "stop")}]
        monkeypatch.setattr(export, "_answer_greedily", mock.Mock(side_effect=answers))
        export._require_same_answers(gated, Checkpoint(tiny_pin), PROMPTS[1:2])

    check("ac")
    with pytest.raises(SureError, match="1 of 1 requests differently"):
        check("aa")
