"""Registers stand-ins for models, each with a decision of the gate."""

import json
from pathlib import Path

import pytest

from sure_pipeline.config import GateConfig
from sure_pipeline.core import artifacts, digests
from sure_pipeline.core.deployments import Deployment
from sure_pipeline.core.results import Decision
from sure_pipeline.core.terms import Terms
from sure_pipeline.registry.gated import Gated
from sure_pipeline.registry.promotion import promote
from sure_pipeline.registry.store import open_registry

on_server = pytest.mark.parametrize("backend", [pytest.param("server", marks=pytest.mark.slow)], indirect=True)
LIMITS = dict(GateConfig(level="trial"))
TERMS = Terms.model_validate(
    LIMITS | {"suites": (), "needs_approval": False, "samples": 1, "judge": "judge", "judge_sees_harm": False}
)


def write_gated_model(name, champion=None, verdict="pass"):
    """Writes a model and its decision to the folder `name`, and returns what `promote` takes."""
    artifacts.write_json(Path(name, "model/weights.json"), name)
    gated_digests = {"candidate": digests.of_folder(Path(name, "model"))}
    current_version = None
    if champion:
        gated_digests["champion"] = champion.digest
        current_version = champion.version
    decision = Decision(
        verdict=verdict, checks=[], rates=[], limits=LIMITS, digests=gated_digests, deployment=Deployment(weights=name)
    )
    artifacts.write_json(Path(name, "gate/decision.json"), decision)
    return Gated(decision, TERMS, failures={}, current_version=current_version, review_count=0)


def gate_and_promote(config, name, champion=None, verdict="pass"):
    """Registers the model `name`, with any lineage that its folder has, and returns its version."""
    gated = write_gated_model(name, champion, verdict)
    attachments = {part: Path(name, part) for part in ("gate", "lineage", "validation") if Path(name, part).exists()}
    with open_registry(config) as registry:
        return promote(registry, gated, Path(name, "model"), lambda: attachments).version


def list_aliases(config):
    """Returns the aliases of each version, oldest first."""
    with open_registry(config) as registry:
        return [version.aliases for version in registry.versions()]


def write_params(config):
    Path("params.yaml").write_text(json.dumps({"model": {"name": "m"}, "registry": config.model_dump()}))
