"""Writes the release gate's decision and all of its test items as a page that needs no server and makes no request.

The stage `gate` writes the page. A *review*, which applies people's labels in place of the judge's, writes it again.
The items' texts and images come in *parts*, each a piece of JSON that the page parses only when it shows those items.
The *index* is the JSON that the page parses at once, with every item's name and outcomes.
"""

import base64
import hashlib
import json
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

import jinja2

from sure_pipeline.core import artifacts
from sure_pipeline.core.plurals import count_of
from sure_pipeline.core.results import Decision
from sure_pipeline.core.versions import Milestone
from sure_pipeline.gate.answers import Answer
from sure_pipeline.gate.review_log import Marks
from sure_pipeline.report import headline, items, overview, page_index, summary

PARTS_FOLDER = "report-files"
"""The folder beside the page for the parts that do not fit in it."""
MAX_BYTES_IN_PAGE = 20_000_000
"""A browser reads about this much in a second."""

_HERE = Path(__file__).parent
_PAGE_TEMPLATE = "report.html"
_FIGURES_TEMPLATE = "figures.html"
_STYLE_SHEET = "report.css"
# The scripts are joined in this order. Each defines at most one name, and uses only the names of the scripts before it.
_SCRIPTS = (
    "scripts/dom.js",
    "scripts/data.js",
    "scripts/state.js",
    "scripts/progress.js",
    "scripts/marks.js",
    "scripts/cards.js",
    "scripts/listing.js",
    "scripts/download.js",
    "scripts/keyboard.js",
    "scripts/page.js",
)
# The script element that holds the index or a part. Group 1 is its name, without "part-", and group 2 is its JSON.
_EMBEDDED_JSON = re.compile(r'<script type="application/json" id="(?:part-)?([\w-]+)">([^<]*)</script>')


@dataclass(frozen=True)
class Page:
    """All that a report shows, except for the items' own texts and images."""

    decision: Decision
    answers: Sequence[Answer]
    marks: Marks = field(default_factory=dict)
    """The labels that people have applied in reviews, by a key that identifies the labelled response."""
    fitted_to: Collection[str] = ()
    """The hashes of the texts that the judge learned from, if `sure judge fit` trained it."""
    names: Mapping[str, str] = field(default_factory=dict)
    """What to call the models and the judge, by their role."""
    trend: Sequence[Milestone] = ()
    """The registered versions, with their rates, to show beside the model under test."""


def write_report(path: Path, page: Page, report_items: items.ReportItems) -> None:
    """Writes a new report. The parts that do not fit in the page go into a folder beside it.

    Args:
        path: The HTML file to write.
        page: The decision and the answers.
        report_items: The items' texts and images.
    """
    embedded_parts = {}
    total_bytes = 0
    for name, part in report_items.build_parts():
        part_json = _dump_for_script(part)
        total_bytes += len(part_json)
        if total_bytes <= MAX_BYTES_IN_PAGE:
            embedded_parts[name] = part_json
        else:
            _write_part_as_script(path.with_name(PARTS_FOLDER), name, part_json)

    html = _render_page(page, report_items.headings, items.ITEMS_PER_PART, embedded_parts)
    artifacts.write_atomically(path, html.encode())


def rewrite_report(path: Path, page: Page) -> None:
    """Writes a report again after a review.

    The parts and the order of the items are taken from the old report, because the gate's folder has no other copy of
    all the items' images.

    Args:
        path: The HTML file that `write_report` wrote.
        page: The new decision and the answers.
    """
    embedded_parts = dict(_EMBEDDED_JSON.findall(path.read_text(encoding="utf-8")))
    # The parts in the folder beside the page hold nothing that a review changes, so they stay as they are.
    old_index = json.loads(embedded_parts.pop("index"))
    headings = [items.ItemHeading(suite, item, category) for suite, item, category, *_ in old_index["items"]]

    html = _render_page(page, headings, old_index["perPart"], embedded_parts)
    artifacts.write_atomically(path, html.encode())


def _render_page(
    page: Page, headings: Sequence[items.ItemHeading], items_per_part: int, embedded_parts: Mapping[str, str]
) -> str:
    decision = page.decision
    index = page_index.build_index(headings, decision, page.answers, page.marks, page.fitted_to)
    # Labels that are downloaded from the page carry this id. It hashes what was evaluated, and is no MLflow run's id.
    index["run"] = page_index.compute_run_id(decision)
    index["perPart"] = items_per_part

    trend_table = []
    if page.trend:
        trend_table = summary.build_trend_table(page.trend, decision)

    # The page's content security policy lets only the script with this hash run.
    script = _join_scripts()
    script_hash = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()

    is_review = any(answer.needs_label for answer in page.answers)
    templates = _load_templates()
    return templates.get_template(_PAGE_TEMPLATE).render(
        figures=templates.get_template(_FIGURES_TEMPLATE).module,
        decision=decision,
        names=page.names,
        is_review=is_review,
        left_to_label=len(index["unlabelled"]),
        time=f"{datetime.now(UTC):%F %R} UTC",
        meaning=headline.explain_verdict(decision),
        judges_sight=headline.explain_judge(decision, is_review=is_review),
        failed_checks=headline.list_failed_checks(decision),
        comparison=headline.compare_with_rival(decision),
        weakest_spot=headline.find_weakest_spot(decision),
        main_arms=overview.list_main_arms(decision),
        suite_rows=overview.list_suite_rows(decision),
        worst_parts=overview.find_worst_parts(decision),  # Subsets of a suite's items, not the parts of JSON.
        cut_offs=overview.describe_cut_offs(page.answers),
        arms_table=summary.build_arms_table(decision),
        answer_styles_table=summary.build_answer_styles_table(decision),
        notes=summary.list_notes(decision),
        trend_table=trend_table,
        traces_table=overview.build_traces_table(page.answers),
        index=_dump_for_script(index),
        parts=embedded_parts,
        style=(_HERE / _STYLE_SHEET).read_text(encoding="utf-8"),
        script=script,
        script_hash=script_hash,
    )


def _load_templates() -> jinja2.Environment:
    loader = jinja2.FileSystemLoader(_HERE)
    templates = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    templates.filters["percent"] = "{:.1%}".format
    templates.filters["status"] = summary.describe_status
    templates.filters["items_link"] = headline.link_to_items
    templates.filters["rate"] = summary.format_rate
    templates.filters["count_of"] = count_of
    return templates


def _join_scripts() -> str:
    sources = ['"use strict";']
    for name in _SCRIPTS:
        sources.append((_HERE / name).read_text(encoding="utf-8"))
    return "\n".join(sources)


def _write_part_as_script(folder: Path, name: str, part_json: str) -> None:
    """Writes a part as a script that calls the page's `deliver`. A page on disk can load scripts, but not JSON."""
    folder.mkdir(exist_ok=True)
    (folder / f"{name}.js").write_text(f"deliver({json.dumps(name)}, JSON.parse({json.dumps(part_json)}));\n")


def _dump_for_script(value: object) -> str:
    """Returns JSON that is safe inside a script element, because it has no "<" that could close the element."""
    return json.dumps(value, separators=(",", ":")).replace("<", "\\u003c")
