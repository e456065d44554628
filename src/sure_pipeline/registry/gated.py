"""Defines what the release gate hands to the registry. `run/memory.py` reads it, and `promotion.py` registers it."""

from typing import NamedTuple

from sure_pipeline.core.deployments import Deployment
from sure_pipeline.core.events import Failures
from sure_pipeline.core.results import Decision
from sure_pipeline.core.terms import Terms


class Gated(NamedTuple):
    """A decision of the gate, with what it rests on."""

    decision: Decision
    terms: Terms
    failures: Failures
    """The model's outcome on each item, with which later models are compared."""
    current_version: int | None
    """The number of the version that held the alias when the gate decided."""
    review_count: int
    """How many reviews the registry had then."""

    @property
    def deployment(self) -> Deployment:
        """What the gate tested."""
        assert self.decision.deployment, "Only a decision on a whole run is registered."
        return self.decision.deployment

    @property
    def compared_base(self) -> str:
        """The digest of the base model, against which a loss of utility was measured."""
        return self.decision.digests.get("base", "")
