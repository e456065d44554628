from pathlib import Path

import pytest

from sure_pipeline import artifacts, digests
from sure_pipeline.config import GateConfig, RegistryConfig
from sure_pipeline.errors import BlockedError, InconclusiveError, SureError
from sure_pipeline.registry.promotion import promote
from sure_pipeline.registry.store import open_registry
from sure_pipeline.results import Decision


@pytest.fixture
def registry():
    with open_registry(RegistryConfig()) as opened:
        yield opened


def gated(name, champion=None, verdict="pass"):
    artifacts.write_json(Path(name, "weights.json"), name)
    named = {"candidate": digests.of_folder(Path(name))} | ({"champion": champion.digest} if champion else {})
    return Decision(verdict=verdict, checks=[], rates=[], limits=GateConfig(level="trial"), digests=named), Path(name)


def test_the_alias_moves_only_past_the_holder_that_was_compared(registry):
    first, is_new = promote(registry, *gated("a"), dict)
    assert (first.version, first.aliases, is_new) == (1, ["trial"], True)
    assert promote(registry, *gated("a"), dict) == (first, False)
    with pytest.raises(SureError, match="not the model that this one was compared with"):
        promote(registry, *gated("b"), dict)
    second, _ = promote(registry, *gated("b", first), dict)
    assert (second.version, second.compared_with) == (2, 1)
    with pytest.raises(SureError, match="compared with"):
        promote(registry, *gated("c", first), dict)
    assert [version.aliases for version in registry.versions()] == [[], ["trial"]]


def test_only_the_very_files_that_passed_are_registered(registry):
    with pytest.raises(BlockedError):
        promote(registry, *gated("a", verdict="block"), dict)
    with pytest.raises(InconclusiveError):
        promote(registry, *gated("a", verdict="inconclusive"), dict)
    decision, model = gated("a")
    (model / "weights.json").write_text("swapped")
    with pytest.raises(SureError, match="not the ones that were gated"):
        promote(registry, decision, model, dict)
    assert registry.versions() == []


def test_a_run_killed_before_the_alias_moved_adds_no_second_version(registry):
    decision, model = gated("a")
    registry.add({"model": model}, decision.digests["candidate"], digests.of_value(decision), None)
    version, _ = promote(registry, decision, model, dict)
    assert registry.versions() == [version]
    next(Path(".sure/registry").rglob("weights.json")).write_text("swapped")
    with pytest.raises(SureError, match="not the ones that were gated"):
        registry.fetch_model(version)
