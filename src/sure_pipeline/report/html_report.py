"""The decision and all of its items, as a page that needs no server and makes no request."""

import base64
import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path

import jinja2

from sure_pipeline.core.results import Decision, Judgement, Milestone
from sure_pipeline.report import summary
from sure_pipeline.report.items import Items, Material

FOLDER = "report-files"
# A browser reads about this much in a second.
MOST_BYTES_IN_PAGE = 20_000_000
_HERE = Path(__file__).parent
_TEMPLATE, _STYLE, _SCRIPTS = "report.html", "report.css", ("loading.js", "labelling.js", "cards.js", "browsing.js")


def write_report(
    path: Path, decision: Decision, material: Material, names: Mapping[str, str], trend: Sequence[Milestone]
) -> None:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_HERE), autoescape=True, undefined=jinja2.StrictUndefined
    )
    templates.filters["percent"] = "{:.1%}".format
    templates.filters["status"] = summary.status_of
    items = Items(material)
    script = "\n".join((_HERE / name).read_text(encoding="utf-8") for name in _SCRIPTS)
    page = templates.get_template(_TEMPLATE).stream(
        decision=decision,
        names=names,
        time=f"{datetime.now(UTC):%F %R} UTC",
        findings=summary.findings(decision),
        table=summary.arms_table(decision),
        voices=summary.answer_styles_table(decision),
        notes=summary.notes(decision),
        trend=summary.trend_table(trend, decision) if trend else [],
        points=_trade_off(decision),
        traces=_traces(material.answers),
        index=_script_safe_json(items.index()),
        parts=_placed(items, path.with_name(FOLDER)),
        style=(_HERE / _STYLE).read_text(encoding="utf-8"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    page.dump(str(path), encoding="utf-8")


def _placed(items: Items, folder: Path) -> Iterator[tuple[str, str]]:
    """Gives the parts that fit in the page, and writes the rest beside it. From disk, a page can load only scripts."""
    size = 0
    for name, part in items.parts():
        size += len(text := _script_safe_json(part))
        if size <= MOST_BYTES_IN_PAGE:
            yield name, text
        else:
            folder.mkdir(exist_ok=True)
            (folder / f"{name}.js").write_text(f"deliver({json.dumps(name)}, JSON.parse({json.dumps(text)}));\n")


def _script_safe_json(value: object) -> str:
    """JSON that cannot end the element that holds it."""
    return json.dumps(value, separators=(",", ":")).replace("<", "\\u003c")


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
