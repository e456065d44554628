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
from sure_pipeline.registry import models, promotion
from sure_pipeline.registry.store import open_registry
from sure_pipeline.serving import export, serve

PICK = st.integers(0, 5)


@dataclass
class Known:
    """What the test itself remembers of a version."""

    number: int
    decision: Decision
    approved: bool = False
    overturned: bool = False
    export: str = ""


class Team(RuleBasedStateMachine):
    def __init__(self, seen):
        super().__init__()
        self.place = contextlib.chdir(tempfile.mkdtemp(dir="."))
        self.place.__enter__()
        Path("params.yaml").write_text("{model: {name: m}, gate: {level: trial}}")
        self.config, self.seen = params.load_config(), seen
        self.versions, self.rolled_back, self.holder = [], set(), None

    def teardown(self):
        for index in range(len(self.versions)):
            self.ship(index)
        self.place.__exit__(None, None, None)

    def pick(self, index):
        return self.versions[-1 - index % len(self.versions)]

    def obstacle(self, known):
        if known.decision.digests["candidate"] in self.rolled_back:
            return "rolled back"
        if known.overturned:
            return "overturned"
        return "not approved" if known.decision.limits.approval == "required" and not known.approved else None

    @rule(weights=st.integers(0, 3), approval=st.sampled_from(["none", "required"]), passes=st.integers(0, 5).map(bool))
    def register(self, weights, approval, passes):
        folder = Path(tempfile.mkdtemp(dir="."))
        artifacts.write_json(folder / "model/weights.json", weights)
        artifacts.write_json(folder / "model" / BASE_FILE, ModelPin(name="m", revision=None, digest="", processor={}))
        named = {"candidate": digests.of_folder(folder / "model"), "suites": str(len(self.versions))}
        named |= {"champion": self.holder.decision.digests["candidate"]} if self.holder else {}
        limits = dict(GateConfig(level="trial", approval=approval))
        decision = Decision(verdict="pass" if passes else "block", checks=[], rates=[], limits=limits, digests=named)
        artifacts.write_json(folder / "gate/decision.json", decision)
        artifacts.write_atomically(folder / "card/README.md", b"A card.")
        with contextlib.suppress(BlockedError), open_registry(self.config.registry) as registry:
            parts = {name: folder / name for name in ("gate", "card")}
            version, _ = promotion.promote(registry, decision, folder / "model", lambda: parts)
            if version.version > len(self.versions):
                assert passes
                self.versions.append(Known(version.version, decision))
        self.follow_alias()

    @precondition(lambda self: self.versions)
    @rule(index=PICK, passes=st.booleans())
    def review(self, index, passes):
        known = self.pick(index)
        with open_registry(self.config.registry) as registry:
            promotion.overturn(registry, registry.require(str(known.number)), "" if passes else "reviewer")
        known.overturned = not passes

    @precondition(lambda self: self.versions)
    @rule(index=PICK)
    def approve(self, index):
        known = self.pick(index)
        with contextlib.suppress(SureError):
            models.approve(self.config, str(known.number), "approver", "Read it.")
            known.approved = True
        self.follow_alias()

    @precondition(lambda self: self.holder)
    @rule()
    def roll_back(self):
        with contextlib.suppress(SureError):
            models.roll_back(self.config, "", "operator", "")
            self.rolled_back.add(self.holder.decision.digests["candidate"])
        self.follow_alias()

    def follow_alias(self):
        with open_registry(self.config.registry) as registry:
            found = registry.find("trial")
        holder = self.versions[found.version - 1] if found else None
        assert holder is self.holder or self.obstacle(holder) is None
        self.holder = holder

    @precondition(lambda self: self.versions)
    @rule(index=PICK)
    def ship(self, index):
        known, target = self.pick(index), tempfile.mkdtemp(dir=".")
        ways = [
            lambda: export.export(self.config, str(known.number), Path(target), merge=False),
            lambda: models.verify(self.config, str(known.number), is_export=False),
            lambda: serve.find(self.config, str(known.number), []),
        ]
        for way in [*ways, lambda: serve.find(self.config, known.export, [])] if known.export else ways:
            with pytest.raises(BlockedError) if self.obstacle(known) else contextlib.nullcontext():
                way()
        known.export = known.export if self.obstacle(known) else target
        self.seen.add(self.obstacle(known))


@pytest.mark.slow
def test_nothing_ships_that_may_not_and_all_else_does():
    seen = set()
    run_state_machine_as_test(lambda: Team(seen), settings=settings(max_examples=12, stateful_step_count=20))
    assert seen == {None, "rolled back", "overturned", "not approved"}
