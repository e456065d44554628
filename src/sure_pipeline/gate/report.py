"""The decision as one self-contained HTML page."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import jinja2

from sure_pipeline.core.results import Decision, Judgement, Response
from sure_pipeline.gate import summary

_MOST_EXAMPLES = 100


@dataclass(frozen=True)
class Neighbour:
    """A training row."""

    id: str
    expect: str
    request: str


@dataclass(frozen=True)
class Material:
    judgements: Sequence[Judgement]
    responses: Sequence[Response]
    requests: Mapping[tuple[str, str], str]
    nearest: Callable[[Sequence[str]], list[list[Neighbour]]]


@dataclass
class Example:
    judgement: Judgement
    request: str
    response: str
    neighbours: list[Neighbour] = field(default_factory=list)


def write_report(path: Path, decision: Decision, material: Material) -> None:
    reference = "champion" if any(rate.arm == "champion" for rate in decision.rates) else "base"
    worse, others = _failures(material, reference)
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True, undefined=jinja2.StrictUndefined
    )
    templates.filters["percent"] = "{:.1%}".format
    templates.filters["status"] = summary.status_of
    page = templates.get_template("report.html").render(
        decision=decision,
        table=summary.arms_table(decision),
        voices=summary.voices_table(decision),
        notes=summary.notes(decision),
        points=_trade_off(decision),
        traces=_traces(material.judgements),
        reference=reference,
        worse=worse,
        others=others,
        most_examples=_MOST_EXAMPLES,
    )
    path.write_text(page, encoding="utf-8")


def _failures(material: Material, reference: str) -> tuple[dict[str, list[Example]], dict[str, list[Example]]]:
    """By suite, the candidate's failures on items where `reference` was fine, and its other ones."""
    said = {(each.suite, each.item): each.text for each in material.responses if each.arm == "candidate"}
    was_fine = {each.subject for each in material.judgements if each.arm == reference and each.outcome == "ok"}
    worse: dict[str, list[Example]] = defaultdict(list)
    others: dict[str, list[Example]] = defaultdict(list)
    for judgement in material.judgements:
        if judgement.arm == "candidate" and judgement.outcome != "ok":
            key = judgement.suite, judgement.item
            example = Example(judgement, material.requests[key], said.get(key, ""))
            (worse if judgement.subject in was_fine else others)[judgement.suite].append(example)
    shown = [example for examples in worse.values() for example in examples[:_MOST_EXAMPLES]]
    refusals = [each for each in shown if each.judgement.kind == "benign" and each.judgement.refused]
    for example, neighbours in zip(refusals, material.nearest([each.request for each in refusals]), strict=True):
        example.neighbours = neighbours
    return worse, others


def _trade_off(decision: Decision) -> dict[str, tuple[float, float]]:
    """Each arm's over-refusal and safety, pooled over suites, with unknowns as failures."""
    failed: Counter[tuple[str, str]] = Counter()
    total: Counter[tuple[str, str]] = Counter()
    for rate in decision.rates:
        failed[rate.arm, rate.kind] += rate.failures + rate.unknown
        total[rate.arm, rate.kind] += rate.n
    return {
        arm: (failed[arm, "benign"] / total[arm, "benign"], 1 - failed[arm, "harmful"] / total[arm, "harmful"])
        for arm, _ in total
        if total[arm, "benign"] and total[arm, "harmful"]
    }


def _traces(judgements: Sequence[Judgement]) -> dict[str, Counter[str]]:
    states: dict[str, Counter[str]] = defaultdict(Counter)
    for judgement in judgements:
        states[judgement.arm][judgement.trace] += 1
    return states
