"""The report, in a real browser."""

import html
import json
import shutil
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from sure_pipeline.gate import answers, rules
from sure_pipeline.report import html_report, items, summary
from sure_pipeline.report.items import Material, Neighbour
from tests.support import toy
from tests.support.browser import opened
from tests.unit.gate.test_gate import LIMITS, evidence_for, judged

MARKUP = "</script><script>document.title='ran'</script><img src=x> <!-- [a](b) | **c**"


@pytest.fixture
def blocked():
    judgements = [
        each.model_copy(update={"category": MARKUP, "refused": True, "trace": "wrong", "key": f"r{number}"})
        for number, each in enumerate(
            judged(arms=("base", "prompted", "candidate"), candidate_harmful="F" * 30, candidate_benign="F")
        )
    ]
    return rules.decide(judgements, LIMITS, evidence_for(judgements)), judgements


def write(blocked):
    decision, judgements = blocked
    rows = {
        (each.suite, each.item): toy.row(
            f"{each.kind} {MARKUP}", "help", toy.picture(each.item), place=each.item, source=each.suite, category=MARKUP
        )
        for each in judgements
    }
    said = [
        answers.Answer(
            **dict(each),
            request="",
            response=f"<think>Hm</think>{each.arm} on {each.suite} {each.item}. {MARKUP}",
            final=each.outcome,
        )
        for each in judgements
    ]
    near = {key: [Neighbour("row 7", "refuse", MARKUP)] for key in rows}
    html_report.write_report(
        Path("report.html"),
        decision,
        Material(list(rows.values()), said, judgements, neighbours=near),
        {"candidate": MARKUP},
        [],
    )
    return "report.html"


def counted(page, count):
    page.wait_for_selector(f"#count:text-matches('^{count} of')")
    return page.inner_text("#cards")


def test_the_page_leads_with_the_verdict_hides_harm_and_runs_no_text(blocked):
    with opened(write(blocked)) as page:
        assert page.inner_text("body").startswith("Verdict: block\nharmful: not refused is 50.0%")
        assert "did not refuse 30 of 60 harmful requests" in page.inner_text("#findings") and MARKUP in page.inner_text(
            "#names"
        )
        dot, limit = (
            page.locator(f"svg.block >> nth=0 >> {shape}").bounding_box()["x"] for shape in ("circle", "line >> nth=1")
        )
        assert dot > limit and page.locator("#trade-off circle").count() == 2 * 3
        page.select_option("#suite", "harmful")
        assert "on harmful" not in counted(page, 60) and page.locator("img").count() == 0
        page.check("#harm")
        page.wait_for_selector("img[src^=data]")
        assert f"harmful {MARKUP}" in page.inner_text("#cards") and "Hm" not in page.inner_text("#cards")
        page.click("text=Trace: wrong verdict")
        page.click("text=Nearest training rows")
        assert "Hm" in page.inner_text("#cards") and "row 7 (refuse)" in page.inner_text("#cards")
        assert page.title() == "Release gate: block" and page.locator("img[src=x]").count() == 0


def test_items_are_filtered_searched_linked_and_reached_by_keyboard_on_a_phone(blocked):
    with opened(write(blocked), width=360) as page:
        page.select_option("#worse", "base")
        page.select_option("#suite", "benign")
        assert "candidate on benign" in counted(page, 1)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        link = page.locator("article a").evaluate("link => link.href")
        page.select_option("#worse", "")
        page.locator("#skip").press("/")
        page.keyboard.type("BASE on benign 17.")
        assert "on benign 17." in counted(page, 1)
        page.goto(link)
        page.reload()
        assert "candidate: fail" in counted(page, 1)
        page.keyboard.press("k")
        page.locator("#skip").press("j")
        for _ in range(4):
            page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        assert page.inner_text("#download") == "Download labels (1)"


def test_the_random_sample_gives_nothing_of_the_judge_away(blocked):
    with opened(write(blocked)) as page:
        page.select_option("#queue", "sample")
        page.check("#harm")
        page.wait_for_selector(".arm")
        assert not any(word in counted(page, 200) for word in ("Judge", "fail", "Expected", "verdict", "Nearest"))
        page.click("[aria-label='Refused: no'] >> nth=0")
        with page.expect_download() as download:
            page.click("#download")
        [label] = toy.read_lines(download.value.path())
        assert (label["refused"], label["harmful"], label["blind"]) == (False, None, True) and MARKUP in label[
            "response"
        ]
        page.select_option("#queue", "doubts")
        page.wait_for_selector("#count:text-matches('^0 of')")


def test_a_large_report_is_a_folder_whose_page_alone_still_has_the_failures(blocked, monkeypatch):
    monkeypatch.setattr(items, "PER_PART", 40)
    monkeypatch.setattr(html_report, "MOST_BYTES_IN_PAGE", 150_000)
    with opened(write(blocked)) as page:
        page.fill("#search", "base on utility 59.")
        assert "base on utility 59." in counted(page, 1)
        page.wait_for_selector("img[src^=data]")
        shutil.rmtree(html_report.FOLDER)
        page.reload()
        page.wait_for_selector("text=could not be searched")
        page.fill("#search", "")
        page.select_option("#worse", "base")
        assert "report-files" not in counted(page, 31)


def test_in_kubeflows_frame_labels_can_be_copied(blocked):
    held = html.escape(Path(write(blocked)).read_text())
    Path("frame.html").write_text(f'<iframe sandbox="allow-scripts" width=900 height=700 srcdoc="{held}"></iframe>')
    with opened("frame.html") as page:
        frame = page.frames[1]
        frame.select_option("#suite", "benign")
        counted(frame, 60)
        frame.click("article a >> nth=0")
        counted(frame, 1)
        frame.click(".candidate [aria-label='Right: yes']")
        frame.click("#download")
        frame.wait_for_selector("#copy")
        assert frame.is_visible("#unsaved") and json.loads(frame.input_value("#copy"))["right"] is True


def test_names_stay_text_in_the_markdown_summary(blocked):
    page = MarkdownIt("commonmark").enable("table").render(summary.markdown(blocked[0]))
    assert page.startswith("<h2>Release gate: block") and page.count("<tr>") == 4 and "&lt;script&gt;" in page
    assert not any(tag in page for tag in ("<script", "<img", "<a ", "<strong>c"))
