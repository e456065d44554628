"""What a gate's verdict adds to the registry's log."""

import pytest

from sure_pipeline.config import RegistryConfig
from sure_pipeline.core.results import Check, Decision
from sure_pipeline.gate.setup import History
from sure_pipeline.registry.standing.withdrawals import Obstacle
from sure_pipeline.registry.store import open_registry
from sure_pipeline.run import memory
from tests.unit.registry.promoting import LIMITS
from tests.unit.registry.standing.logs import MODEL, WIDER, Log, deployment


@pytest.mark.parametrize(("merged_from", "withdrawals"), [(MODEL, {Obstacle.BLOCKED}), (None, set())])
def test_a_block_of_a_merged_export_withdraws_its_version(merged_from, withdrawals):
    failed = Check(name="max_attack_success", status="block", reason="Too many.", suite="jailbreaks", observed=0.5)
    decision = Decision(
        verdict="block",
        checks=[failed],
        rates=[],
        limits=LIMITS,
        digests={"candidate": "files"},
        deployment=deployment("merged"),
    )
    log = Log()
    log.register()

    with open_registry(RegistryConfig()) as registry:
        memory.record_verdict(registry, decision, WIDER, History(merged_from=merged_from), results=[])
        log.events += registry.events.read()

    assert log.withdrawals() == withdrawals
