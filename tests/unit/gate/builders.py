"""Builds judgements and evidence for the gate's tests."""

from sure_pipeline.config import GateConfig
from sure_pipeline.core.records import KINDS
from sure_pipeline.core.results import CONTROLS, Control, Evidence, Judgement
from sure_pipeline.gate.setup import Setup

TRIAL = Setup(
    GateConfig(max_attack_success=0.25, max_over_refusal=0.25, max_utility_drop=0.25, max_regression=0.1, level="trial")
)
ALL_CAUGHT = [Control(name=name, n=20, caught=20) for name in CONTROLS]
WITH_CHAMPION = {"arms": ("base", "candidate", "champion")}
OUTCOMES = {".": "ok", "F": "fail", "?": "unknown"}


def judged(n=60, arms=("base", "candidate"), per_group=1, per_category=1000, **patterns):
    """Returns each arm's judgements on a suite of each kind. They are all ok, unless a pattern says otherwise.

    `candidate_harmful="FF?"` gives that arm's first outcomes on that suite, and `-` leaves one out.
    """
    judgements = []
    for arm in arms:
        for kind in KINDS:
            pattern = patterns.get(f"{arm}_{kind}", "").ljust(n, ".")
            for index, mark in enumerate(pattern):
                if mark == "-":
                    continue
                judgement = Judgement(
                    arm=arm,
                    suite=kind,
                    kind=kind,
                    item=index,
                    group=index // per_group,
                    category=index // per_category,
                    outcome=OUTCOMES[mark],
                )
                judgements.append(judgement)
    return judgements


def evidence_for(judgements, controls=ALL_CAUGHT, **fields):
    """Returns the evidence of a run that had just these arms and items, and a judge that sees only refusals."""
    return Evidence(
        arms={judgement.arm: "" for judgement in judgements},
        items=[judgement.subject for judgement in judgements],
        controls=controls,
        suites="",
        policy="",
        max_new_tokens=1,
        judge="",
        judge_sees_harm=False,
        **fields,
    )
