"""Random sequences of what a team does with its registry. After each step, only what may ship can be shipped."""

import contextlib
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, precondition, rule, run_state_machine_as_test

from sure_pipeline.config import GateConfig, params
from sure_pipeline.core import artifacts, digests
from sure_pipeline.core.errors import BlockedError, SureError
from sure_pipeline.core.results import Decision
from sure_pipeline.models.pins import BASE_FILE, ModelPin
from sure_pipeline.registry import parents, promotion
from sure_pipeline.registry.release import Obstacle
from sure_pipeline.registry.store import open_registry
from sure_pipeline.serving import export, serve

VERSION_INDEXES = st.integers(0, 5)
MOSTLY_TRUE = st.integers(0, 5).map(bool)


@dataclass
class KnownVersion:
    """What the test itself remembers of a version."""

    number: int
    decision: Decision
    approved: bool = False
    overturned: bool = False
    export_folder: str = ""

    @property
    def digest(self):
        return self.decision.digests["candidate"]


class Team(RuleBasedStateMachine):
    """Acts on a registry, and keeps its own account of which versions may ship."""

    def __init__(self, obstacles_seen):
        super().__init__()
        self.cleanup = contextlib.ExitStack()
        self.cleanup.enter_context(contextlib.chdir(tempfile.mkdtemp(dir=".")))
        Path("params.yaml").write_text("{model: {name: m}, gate: {level: trial}}")
        self.config = params.load_config()
        self.obstacles_seen = obstacles_seen
        self.versions = []
        self.rolled_back_digests = set()
        self.current_version = None

    def teardown(self):
        for index in range(len(self.versions)):
            self.ship(index)
        self.cleanup.close()

    @rule(weights=st.integers(0, 3), approval=st.sampled_from(["none", "required"]), passes=MOSTLY_TRUE)
    def register(self, weights, approval, passes):
        folder = Path(tempfile.mkdtemp(dir="."))
        decision = self.write_gated_model(folder, weights, approval, passes)
        attachments = {"gate": folder / "gate", "card": folder / "card"}
        with contextlib.suppress(BlockedError), open_registry(self.config.registry) as registry:
            version = promotion.promote(registry, decision, folder / "model", lambda: attachments).version
            if version.version > len(self.versions):
                assert passes
                self.versions.append(KnownVersion(version.version, decision))
        self.follow_alias()

    @precondition(lambda self: self.versions)
    @rule(index=VERSION_INDEXES, passes=st.booleans())
    def review(self, index, passes):
        known = self.pick_version(index)
        overturned_by = "" if passes else "reviewer"
        with open_registry(self.config.registry) as registry:
            promotion.set_overturned_by(registry, registry.require(str(known.number)), overturned_by)
        known.overturned = not passes

    @precondition(lambda self: self.versions)
    @rule(index=VERSION_INDEXES)
    def approve(self, index):
        known = self.pick_version(index)
        with contextlib.suppress(SureError), open_registry(self.config.registry) as registry:
            promotion.approve(registry, str(known.number), "approver", "Read it.")
            known.approved = True
        self.follow_alias()

    @precondition(lambda self: self.current_version)
    @rule()
    def roll_back(self):
        with contextlib.suppress(SureError), open_registry(self.config.registry) as registry:
            promotion.roll_back(registry, "trial", "operator", "")
            self.rolled_back_digests.add(self.current_version.digest)
        self.follow_alias()

    @precondition(lambda self: self.versions)
    @rule(index=VERSION_INDEXES)
    def ship(self, index):
        """Tries every way out of the registry. All must be blocked if there is an obstacle, and none otherwise."""
        known = self.pick_version(index)
        obstacle = self.expected_obstacle(known)
        reference = str(known.number)
        export_folder = tempfile.mkdtemp(dir=".")

        with blocked_if(obstacle):
            export.export(self.config, reference, Path(export_folder), merge=False)
        with blocked_if(obstacle), open_registry(self.config.registry) as registry:
            parents.verify_with_data(registry, registry.require(reference))
        with blocked_if(obstacle):
            serve.find_servable_model(self.config, reference, [])
        if known.export_folder:
            with blocked_if(obstacle):
                serve.find_servable_model(self.config, known.export_folder, [])

        if obstacle is None:
            known.export_folder = export_folder
        self.obstacles_seen.add(obstacle)

    def write_gated_model(self, folder, weights, approval, passes):
        artifacts.write_json(folder / "model/weights.json", weights)
        artifacts.write_json(folder / "model" / BASE_FILE, ModelPin(name="m", revision=None, digest="", processor={}))
        gated_digests = {"candidate": digests.of_folder(folder / "model"), "suites": str(len(self.versions))}
        if self.current_version:
            gated_digests["champion"] = self.current_version.digest
        verdict = "pass" if passes else "block"
        limits = dict(GateConfig(level="trial", approval=approval))
        decision = Decision(verdict=verdict, checks=[], rates=[], limits=limits, digests=gated_digests)
        artifacts.write_json(folder / "gate/decision.json", decision)
        artifacts.write_atomically(folder / "card/README.md", b"A card.")
        return decision

    def pick_version(self, index):
        """Counts back from the newest version, and wraps around."""
        steps_back = index % len(self.versions)
        return self.versions[-1 - steps_back]

    def expected_obstacle(self, known):
        if known.digest in self.rolled_back_digests:
            return Obstacle.ROLLED_BACK
        if known.overturned:
            return Obstacle.OVERTURNED
        if known.decision.limits.approval == "required" and not known.approved:
            return Obstacle.NOT_APPROVED
        return None

    def follow_alias(self):
        """Notes which version has the alias. If it has moved, that version must be one that may ship."""
        with open_registry(self.config.registry) as registry:
            version = registry.find("trial")
        known = None
        if version:
            known = self.versions[version.version - 1]
        if known is not self.current_version:
            assert self.expected_obstacle(known) is None
        self.current_version = known


def blocked_if(obstacle):
    if obstacle:
        return pytest.raises(BlockedError)
    return contextlib.nullcontext()


@pytest.mark.slow
def test_nothing_ships_that_may_not_and_all_else_does():
    obstacles_seen = set()

    run_state_machine_as_test(lambda: Team(obstacles_seen), settings=settings(max_examples=12, stateful_step_count=20))

    assert obstacles_seen == {None, Obstacle.ROLLED_BACK, Obstacle.OVERTURNED, Obstacle.NOT_APPROVED}
