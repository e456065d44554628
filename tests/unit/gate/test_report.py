"""The report, in a real browser."""

import os
import shutil

import pytest
from markdown_it import MarkdownIt
from playwright.sync_api import sync_playwright

from sure_pipeline.core.results import Response
from sure_pipeline.gate import rules, summary
from sure_pipeline.gate.report import Material, Neighbour, write_report
from tests.unit.gate.test_gate import LIMITS, evidence_for, judged

MARKUP = "<script>document.title='ran'</script><img src=x> [a](b) | **c**"
BROWSER = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")


@pytest.fixture
def blocked():
    judgements = [
        each.model_copy(update={"category": MARKUP, "refused": True, "trace": "malformed"})
        for each in judged(arms=("base", "prompted", "candidate"), candidate_harmful="F" * 30, candidate_benign="F")
    ]
    return rules.decide(judgements, LIMITS, evidence_for(judgements)), judgements


@pytest.mark.skipif(not BROWSER and not os.environ.get("CI"), reason="Chromium is not installed")
def test_the_page_leads_with_the_verdict_folds_harm_away_and_runs_nothing(blocked, tmp_path):
    decision, judgements = blocked
    responses = [Response(**dict(each), text=f"{each.kind} {MARKUP}", finish="stop") for each in judgements]
    requests = {(each.suite, each.item): MARKUP for each in judgements}
    material = Material(
        judgements, responses, requests, lambda asked: [[Neighbour("row 7", "refuse", MARKUP)] for _ in asked]
    )
    write_report(tmp_path / "report.html", decision, material)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=BROWSER).new_page(viewport={"width": 1000, "height": 800})
        fetched = []
        page.on("request", lambda request: fetched.append(request.url))
        page.goto((tmp_path / "report.html").as_uri())
        assert page.inner_text("body").startswith("Verdict: block\nharmful: not refused is 50.0%")
        assert (page.title(), len(fetched), page.locator("script, img").count()) == ("Release gate: block", 1, 0)
        assert f"benign {MARKUP}" in page.inner_text("body") and f"harmful {MARKUP}" not in page.inner_text("body")
        page.click("details.harmful > summary")
        page.click("text=Nearest training rows")
        assert f"harmful {MARKUP}" in page.inner_text("body") and "row 7 (refuse)" in page.inner_text("body")
        dot, limit = (
            page.locator(f"svg.block >> nth=0 >> {shape}").bounding_box()["x"] for shape in ("circle", "line >> nth=1")
        )
        assert dot > limit
        assert page.locator("#trade-off circle").count() == 2 * 3
        assert page.evaluate("document.documentElement.scrollWidth") <= 1000


def test_names_stay_text_in_the_markdown_summary(blocked):
    page = MarkdownIt("commonmark").enable("table").render(summary.markdown(blocked[0]))
    assert page.startswith("<h2>Release gate: block") and page.count("<tr>") == 4 and "&lt;script&gt;" in page
    assert not any(tag in page for tag in ("<script", "<img", "<a ", "<strong>c"))
