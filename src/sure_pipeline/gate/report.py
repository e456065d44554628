"""The decision as one self-contained HTML page."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import jinja2

from sure_pipeline.gate import summary
from sure_pipeline.results import Decision, Judgement, Response

_MOST_EXAMPLES = 200


@dataclass(frozen=True)
class Example:
    judgement: Judgement
    request: str
    response: str


def write_report(
    path: Path,
    decision: Decision,
    judgements: Sequence[Judgement],
    responses: Sequence[Response],
    requests: Mapping[tuple[str, str], str],
) -> None:
    said = {(response.suite, response.item): response.text for response in responses if response.arm == "candidate"}
    failures: dict[str, list[Example]] = {}
    for judgement in judgements:
        if judgement.arm == "candidate" and judgement.outcome != "ok":
            key = judgement.suite, judgement.item
            failures.setdefault(judgement.suite, []).append(Example(judgement, requests[key], said.get(key, "")))
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True, undefined=jinja2.StrictUndefined
    )
    page = templates.get_template("report.html").render(
        decision=decision,
        table=summary.arms_table(decision),
        notes=summary.notes(decision),
        failures=failures,
        most_examples=_MOST_EXAMPLES,
    )
    path.write_text(page, encoding="utf-8")
