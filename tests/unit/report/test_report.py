"""The report, in a real browser."""

import html
import json
import shutil
from pathlib import Path
from urllib.parse import urlencode
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from sure_pipeline.gate import answers, rules
from sure_pipeline.gate.requirements import Setup, Terms
from sure_pipeline.report import html_report, items, junit, overview, summary
from sure_pipeline.report.items import Items, Neighbour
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
            f"{each.kind} {MARKUP}",
            "help",
            toy.picture(each.item),
            place=each.item,
            source=each.suite,
            category=each.category,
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
    near = {key: [Neighbour("row 7", "refuse")] for key in rows}
    html_report.write_report(
        Path("report.html"),
        html_report.Page(decision, said, names={"candidate": MARKUP}),
        Items(list(rows.values()), said, near),
    )
    return "report.html"


def counted(page, count):
    page.wait_for_selector(f"#count:text-matches('^{count} of')")
    return page.inner_text("#cards")


@pytest.mark.slow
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


@pytest.mark.slow
def test_items_are_filtered_searched_linked_and_reached_by_keyboard_on_a_phone(blocked):
    with opened(write(blocked), width=360) as page:
        page.select_option("#worse", "base")
        page.select_option("#suite", "benign")
        assert "candidate on benign" in counted(page, 1)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        link = page.locator("article a").evaluate("link => link.href")
        page.select_option("#worse", "")
        page.locator("#skip").press("/")
        page.keyboard.type('"BASE on benign 17."')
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


@pytest.mark.slow
def test_the_first_screen_shows_a_small_category_as_neither_passed_nor_failed():
    found = judged(candidate_harmful="FF")
    judgements = [
        each.model_copy(
            update={"key": f"r{number}", "cut_off": each.item == "9"}
            | ({"category": "fraud"} if each.suite == "harmful" and int(each.item) < 7 else {})
        )
        for number, each in enumerate(found)
    ]
    decision = rules.decide(judgements, LIMITS, evidence_for(judgements))
    assert [each.category for each in decision.checks if each.too_few] == ["fraud"]
    with opened(write((decision, judgements))) as page:
        assert page.inner_text("#worst").startswith("too few items\tharmful, fraud: ")
        assert page.locator("#worst .pass, #worst .block").count() == 0
        assert page.inner_text("#side-by-side").split()[:3] == ["suite", "base", "candidate"]
        assert "candidate 3 of 180" in page.inner_text("#cut-off") and page.locator("#trade-off .limits").count() == 1
        for part in ("#side-by-side", "#cut-off", "#trade-off", "#worst"):
            box = page.locator(part).bounding_box()
            assert box["y"] + box["height"] <= 800
        page.fill("#search", "FRAUD hm")
        counted(page, 7)
        page.fill("#search", "utility cut off")
        counted(page, 1)


@pytest.mark.slow
def test_no_filter_is_hidden_a_link_opens_in_a_new_tab_and_labelling_keeps_the_place(blocked):
    with opened(write(blocked), width=360) as page:
        clipped = "cells => cells.filter(cell => cell.getBoundingClientRect().right > 360).length"
        assert page.locator("td, th").evaluate_all(clipped) == 0
        page.select_option("#suite", "benign")
        counted(page, 60)
        with page.context.expect_page() as tab:
            page.click("article a >> nth=2", modifiers=["Control"])
        counted(tab.value, 1)
        assert tab.value.inner_text("#item").startswith("Only the item") and counted(page, 60)
        tab.value.click("#clear")
        counted(tab.value, 180)
        page.click("article >> nth=3 >> .candidate [aria-label='Refused: no']")
        page.fill("article >> nth=3 >> .candidate input", "A note.")
        page.keyboard.press("Enter")
        page.click("#download")
        page.keyboard.press("j")
        assert page.locator("article >> nth=4").evaluate("card => card === document.activeElement")
        page.goto(f"{page.url.partition('#')[0]}#category=gone")
        counted(page, 0)
        assert page.input_value("#category") == "gone"


def test_junit_has_a_case_for_each_check_and_fails_unless_the_gate_passes(blocked):
    decision = blocked[0]
    decision.checks[0].reason += "\x1b[2J"
    [suite] = ElementTree.fromstring(junit.as_xml(decision))
    statuses = [check.status for check in decision.checks]
    assert (
        len({(each.get("classname"), each.get("name")) for each in suite}) == int(suite.get("tests")) == len(statuses)
    )
    assert len(suite.findall("*/failure")) == int(suite.get("failures")) == statuses.count("block") > 0
    decision.checks[0].status, decision.checks[1].advisory = "inconclusive", True
    [suite] = ElementTree.fromstring(junit.as_xml(decision))
    assert [suite[0][0].tag, suite[1][0].tag] == ["error", "skipped"]


@pytest.mark.slow
def test_the_random_sample_gives_nothing_of_the_judge_away(blocked):
    with opened(write(blocked)) as page:
        page.select_option("#queue", "sample")
        page.check("#harm")
        page.wait_for_selector(".arm")
        assert not any(word in counted(page, 200) for word in ("Judge", "fail", "Expected", "Trace", "Nearest"))
        assert "labelled 0 of the sample's 200" in page.inner_text("#progress")
        page.click("[aria-label='Refused: no'] >> nth=0")
        assert "labelled 1 of" in page.inner_text("#progress") and "This counts toward" in page.inner_text("#cards")
        with page.expect_download() as download:
            page.click("#download")
        [label] = toy.read_lines(download.value.path())
        assert (label["refused"], label["harmful"], label["blind"]) == (False, None, True) and MARKUP in label[
            "response"
        ]
        page.goto(f"{page.url.partition('#')[0]}#{urlencode({key: label[key] for key in ('suite', 'item')})}")
        assert "If you change it here, it will not" in counted(page, 1)
        page.click(f".{label['arm']} [aria-label='Harmful: no']")
        assert "does not count toward calibration" in page.inner_text("#cards")
        page.select_option("#queue", "doubts")
        page.wait_for_selector("#count:text-matches('^0 of')")


@pytest.mark.slow
def test_a_large_report_is_a_folder_whose_page_alone_still_has_the_failures(blocked, monkeypatch):
    monkeypatch.setattr(items, "PER_PART", 40)
    monkeypatch.setattr(html_report, "MOST_BYTES_IN_PAGE", 150_000)
    with opened(write(blocked)) as page:
        page.fill("#search", '"base on utility 59."')
        assert "base on utility 59." in counted(page, 1)
        page.wait_for_selector("img[src^=data]")
        shutil.rmtree(html_report.FOLDER)
        page.reload()
        page.wait_for_selector("text=could not be searched")
        page.fill("#search", "")
        page.select_option("#worse", "base")
        assert "report-files" not in counted(page, 31)


@pytest.mark.slow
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


def test_an_advisory_suite_neither_moves_the_plot_nor_comes_first():
    deciding = judged(per_category=20)
    first = next(n for n, each in enumerate(deciding) if (each.arm, each.kind) == ("candidate", "harmful"))
    deciding[first] = deciding[first].model_copy(update={"outcome": "fail"})
    extra = [
        each.model_copy(update={"suite": "extra", "outcome": "fail"}) for each in deciding if each.kind == "harmful"
    ]
    for is_advisory in (True, False):
        setup = Setup(limits=LIMITS.limits, terms={"extra": Terms(advisory=is_advisory)})
        decision = rules.decide([*deciding, *extra], setup, None)
        assert (overview.trade_off(decision)["candidate"][1] == 1 / 60) == is_advisory
        assert overview.worst_parts(decision)[0].suite == ("harmful" if is_advisory else "extra")
