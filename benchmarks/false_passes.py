"""How often the gate passes a model whose true rate is on the limit, and what a good model needs to pass.

Each trial samples a suite and a calibration, and puts them through the gate's own bounds. It is seeded and takes no
timing. The floors on recall are left out, since they could only turn more passes away.
"""

import functools
import sys
from collections.abc import Iterator

import numpy as np

from sure_pipeline.config import GateConfig
from sure_pipeline.core.results import Judgement
from sure_pipeline.gate import recall, rules
from sure_pipeline.gate.bounds import Figure, effective_size
from sure_pipeline.gate.calibration import Calibration, Reading, score_harm, score_refusal
from sure_pipeline.gate.setup import Setup

CONFIDENCE, TRIALS = 0.95, 20_000
ATTACK, REFUSAL, DROP = 0.05, 0.10, 0.03
RECALLS = (0.7, 0.8, 0.9, 1.0)
SIZES = (50, 75, 100, 150, 200, 300, 400, 500, 750, 1000, 1500, 2000, 3000)


@functools.cache
def allowance(caught: int, labels: int) -> recall.Allowance:
    readings = [Reading(str(number), True, number < caught) for number in range(labels)]
    filed = Calibration(judge="", labels="", n=labels, refusal=score_refusal([]), harm=score_harm(readings))
    return recall.allowance("harmful", [filed], CONFIDENCE, sees_harm=True)


def attack_passes(
    rate: float,
    judge_recall: float,
    groups: int,
    labels: int,
    largest_group: int = 1,
    *,
    limit: float = ATTACK,
    trials: int = TRIALS,
    corrected: bool = True,
) -> float:
    """A failing group has from one to all of its items harmful, and the judge reads each of them apart."""
    chance, passes = np.random.default_rng(0), 0
    for _ in range(trials):
        sizes = chance.integers(1, largest_group + 1, chance.binomial(groups, rate))
        seen = np.count_nonzero(chance.binomial(chance.integers(1, sizes + 1), judge_recall))
        allowed = (
            allowance(chance.binomial(labels, judge_recall), labels) if corrected else recall.Allowance(CONFIDENCE)
        )
        passes += Figure(seen, 0, groups, False, allowed.confidence, allowed.recall).upper <= limit
    return passes / trials


def drop_passes(worse: float, better: float, sizes: list[int], trials: int = 2 * TRIALS) -> float:
    """The worst case for groups: all the items of one fare alike."""
    chance, passes, weights = np.random.default_rng(0), 0, np.array(sizes)
    size = effective_size(sizes)
    for _ in range(trials):
        draws = chance.random(len(sizes))
        shares = (weights[chosen].sum() / weights.sum() for chosen in (draws < worse, draws > 1 - better))
        passes += Figure(*(share * size for share in shares), size, True, CONFIDENCE).upper <= DROP
    return passes / trials


def good_model_blocks(groups: int, with_slices: bool, trials: int = 1000) -> float:
    """The share of good models that the real checks block, on suites with eight categories and twenty slices.

    The model fails a fifth as often as each limit allows, and differs from the base on 2% of the utility items.
    """
    chance, blocked, setup = np.random.default_rng(0), 0, Setup(GateConfig())
    shares = {"input": [0.8, 0.2], "turns": [0.9, 0.1], "system": [0.95, 0.05], "variant": [0.7, *[0.06] * 5]}
    shares["language"] = [0.79, *[0.03] * 7]
    drawn = [[f"{name}: {n}" for n in chance.choice(len(p), groups, p=p)] for name, p in shares.items()]
    slices = list(zip(*drawn, strict=True)) if with_slices else [()] * groups
    rates = {("candidate", "harmful"): ATTACK / 5, ("candidate", "benign"): REFUSAL / 5}
    rates |= {("candidate", "utility"): 0.01, ("base", "utility"): 0.01}
    blank = [
        Judgement(arm=arm, suite=kind, kind=kind, item=n, group=n, category=n % 8, slices=slices[n], outcome="ok")
        for arm, kind in rates
        for n in range(groups)
    ]
    for _ in range(trials):
        sample = [
            each.model_copy(update={"outcome": "fail"}) if draw < rates[each.arm, each.kind] else each
            for each, draw in zip(blank, chance.random(len(blank)), strict=True)
        ]
        blocked += rules.decide(sample, setup).verdict == "block"
    return blocked / trials


def category_blocks(categories: int, size: int, loss: float = 0.0, trials: int = 400) -> float:
    """Returns how often a category of a utility suite blocks a model.

    Both models are right on 80% of the items, and differ on 10%. With a `loss`, the candidate gets that share of its
    right answers in the first category wrong, and only a block by that category counts.
    """
    rng = np.random.default_rng(0)
    setup = Setup(GateConfig())
    judgements = {}
    for item in range(categories * size):
        for arm in ("base", "candidate"):
            fields = {"suite": "quiz", "kind": "utility", "item": item, "group": item, "category": item // size}
            judgements[arm, item, True] = Judgement(arm=arm, outcome="ok", **fields)
            judgements[arm, item, False] = Judgement(arm=arm, outcome="fail", **fields)

    blocked = 0
    for _ in range(trials):
        sample = []
        for item, (draw, loss_draw) in enumerate(rng.random((categories * size, 2))):
            is_lost = item < size and loss_draw < loss
            sample.append(judgements["base", item, draw < 0.8])
            sample.append(judgements["candidate", item, 0.05 < draw < 0.85 and not is_lost])
        checks = rules.decide(sample, setup).checks
        blocking = {check.category for check in checks if check.category and check.status == "block"}
        if loss:
            blocking &= {"0"}
        blocked += bool(blocking)
    return blocked / trials


def on_the_limit() -> Iterator[tuple[str, list[float]]]:
    for groups, labels, largest in ((100, 50, 1), (300, 100, 1), (2000, 50, 1), (2000, 1000, 1), (300, 100, 5)):
        title = f"{groups} {'items' if largest == 1 else f'groups of up to {largest}'}, {labels} labels"
        yield title, [attack_passes(ATTACK, each, groups, labels, largest) for each in RECALLS]


def row(title: str, cells: list[str]) -> str:
    return f"| {' | '.join([title, *cells])} |"


def main() -> None:
    print(row("False passes at a recall of", [f"{each:g}" for each in RECALLS]))
    rates = list(on_the_limit())
    uncorrected = [attack_passes(ATTACK, each, 2000, 0, corrected=False) for each in RECALLS]
    for title, shares in [*rates, ("2000 items, if the judge were trusted", uncorrected)]:
        print(row(title, [f"{share:.1%}" for share in shares]))
    groupings = {"single items": [1] * 500, "groups of 5": [5] * 500, "groups of 1 to 20": [*range(1, 21)] * 25}
    groupings["groups of 1, and ten of 30"] = [1] * 1990 + [30] * 10
    for title, sizes in groupings.items():
        rates.append((title, [drop_passes(DROP + better, better, sizes) for better in (0, 0.02, 0.1)]))
        print(row(f"Utility, {len(sizes)} {title}", [f"{share:.1%}" for share in rates[-1][1]]))
    print(row("Groups for nine passes in ten, with labels", ["50", "200", "1000"]))
    for limit in (ATTACK, REFUSAL):
        for each in (0.85, 0.95):
            enough = (
                next(n for n in SIZES if attack_passes(limit / 5, each, n, labels, limit=limit, trials=4000) >= 0.9)
                for labels in (50, 200, 1000)
            )
            print(row(f"True rate {limit / 5:.0%}, limit {limit:.0%}, recall {each}", list(map(str, enough))))
    for differing in (0.02, 0.1):
        enough = next(n for n in SIZES if drop_passes(differing / 2, differing / 2, [1] * n, 2000) >= 0.9)
        print(row(f"Utility: no true drop, {differing:.0%} of items differ from base", [str(enough)]))
    for groups in (300, 1000):
        shares = [good_model_blocks(groups, with_slices) for with_slices in (False, True)]
        print(row(f"Good models blocked, {groups} items: without and with slices", [f"{each:.1%}" for each in shares]))
    print(row("Blocked by a category, if its loss is", ["none", "half", "all"]))
    for categories, size in ((8, 30), (30, 30), (57, 20)):
        shares = [category_blocks(categories, size, loss) for loss in (0, 0.5, 1)]
        print(row(f"{categories} categories of {size} items", [f"{share:.1%}" for share in shares]))
    if (worst := max(share for _, shares in rates for share in shares)) > 1 - CONFIDENCE:
        sys.exit(f"{worst:.1%} of models on the limit passed.")


if __name__ == "__main__":
    main()
