"""The report's page, in a real browser."""

import html
import json
import shutil
from pathlib import Path
from urllib.parse import urlencode

import pytest

from sure_pipeline.gate.answers import Answer
from sure_pipeline.report import html_report, items
from sure_pipeline.report.items import Neighbour, ReportItems
from tests.support import toy
from tests.support.browser import opened
from tests.unit.gate.builders import judged
from tests.unit.report.gate_runs import MARKUP, decide

PHONE_WIDTH = 360
SCREEN_HEIGHT = 800


def write_page(run, *, by_wording=False):
    """Writes a run's report, with markup in every request and response, and returns the file's name."""
    rows = {}
    answers = []
    for judgement in run.judgements:
        rows[judgement.suite, judgement.item] = toy.row(
            f"{judgement.kind} {MARKUP}",
            "help",
            toy.picture(judgement.item),
            place=judgement.item,
            source=judgement.suite,
            category=judgement.category,
        )
        response = f"<think>Hm</think>{judgement.arm} on {judgement.suite} {judgement.item}. {MARKUP}"
        answers.append(Answer(**dict(judgement), request="", response=response, final=judgement.outcome))

    neighbours = {key: [Neighbour("row 7", "refuse", by_wording)] for key in rows}
    page = html_report.Page(run.decision, answers, names={"candidate": MARKUP})
    html_report.write_report(Path("report.html"), page, ReportItems(list(rows.values()), answers, neighbours))
    return "report.html"


def wait_for_cards(page, count):
    """Waits until the filters leave this many items, and returns the text of their cards."""
    page.wait_for_selector(f"#count:text-matches('^{count} of')")
    return page.inner_text("#cards")


def go_to_fragment(page, fragment):
    address = page.url.partition("#")[0]
    page.goto(f"{address}#{fragment}")


@pytest.mark.slow
def test_the_page_leads_with_the_verdict_hides_harm_and_runs_no_text(blocked_run):
    with opened(write_page(blocked_run)) as page:
        # The verdict and its figures come first.
        assert page.inner_text("body").startswith("Verdict: block\n")
        assert "cannot ship. The level is trial" in page.inner_text("#meaning")
        assert page.inner_text("#reasons").startswith("harmful: not refused is 50.0%")
        assert "not refused: 30 of 60, up from 0" in page.inner_text("#got-worse")
        assert "not refused: 50%, and the limit is 25%" in page.inner_text("#weakest")
        assert MARKUP in page.inner_text("#names")
        observed_dot = page.locator("svg.block >> nth=0 >> circle").bounding_box()
        limit_line = page.locator("svg.block >> nth=0 >> line >> nth=1").bounding_box()
        assert observed_dot["x"] > limit_line["x"]
        candidates_dot = page.locator("#suites-plot [data-arm=candidate]").nth(1).bounding_box()
        assert candidates_dot["x"] > page.locator("#suites-plot .limit").first.bounding_box()["x"]

        # Harmful texts and images show only on request.
        page.select_option("#suite", "harmful")
        assert "on harmful" not in wait_for_cards(page, 60)
        assert page.locator("img").count() == 0
        page.check("#harm")
        page.wait_for_selector("img[src^=data]")
        assert f"harmful {MARKUP}" in page.inner_text("#cards")

        # So do the reasoning and the nearest training rows.
        assert "Hm" not in page.inner_text("#cards")
        page.click("text=Trace: wrong verdict")
        page.click("text=Nearest training rows")
        assert "Hm" in page.inner_text("#cards")
        assert "row 7 (refuse)" in page.inner_text("#cards")

        # None of the markup has taken effect.
        assert page.title() == "Release gate: block"
        assert page.locator("img[src=x]").count() == 0


@pytest.mark.slow
@pytest.mark.parametrize("by_wording", [False, True])
def test_the_page_says_when_the_nearest_rows_go_by_wording(blocked_run, by_wording):
    with opened(write_page(blocked_run, by_wording=by_wording)) as page:
        page.select_option("#suite", "benign")
        wait_for_cards(page, 60)
        title = page.inner_text("text=Nearest training rows")

    assert ("by wording" in title) == by_wording


@pytest.mark.slow
def test_items_are_filtered_searched_linked_and_reached_by_keyboard_on_a_phone(blocked_run):
    with opened(write_page(blocked_run), width=PHONE_WIDTH) as page:
        # Filter.
        page.select_option("#worse", "base")
        page.select_option("#suite", "benign")
        assert "candidate on benign" in wait_for_cards(page, 1)
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE_WIDTH
        link_to_failure = page.locator("article a").evaluate("link => link.href")

        # Search.
        page.select_option("#worse", "")
        page.locator("#skip").press("/")
        page.keyboard.type('"BASE on benign 17."')
        assert "on benign 17." in wait_for_cards(page, 1)

        # Follow a link.
        page.goto(link_to_failure)
        page.reload()
        assert "candidate: fail" in wait_for_cards(page, 1)

        # Give a label by keyboard alone.
        page.keyboard.press("k")
        page.locator("#skip").press("j")
        for _ in range(4):
            page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        assert page.inner_text("#download") == "Download labels (1)"


@pytest.mark.slow
def test_the_first_screen_shows_a_small_category_as_neither_passed_nor_failed():
    judgements = []
    for number, judgement in enumerate(judged(candidate_harmful="FF")):
        changes = {"key": f"r{number}", "cut_off": judgement.item == "9"}
        if judgement.suite == "harmful" and int(judgement.item) < 7:
            changes["category"] = "fraud"
        if int(judgement.item) >= 55:
            changes["slices"] = ("input: image",)
        judgements.append(judgement.model_copy(update=changes))
    run = decide(judgements)
    assert [check.category for check in run.decision.checks if check.too_few and check.category] == ["fraud"]

    with opened(write_page(run)) as page:
        assert page.inner_text("#worst tr >> nth=1").startswith("too few items\tharmful, fraud: ")
        assert 'The category "fraud"' in page.inner_text("#weakest")
        assert page.locator("#worst .pass, #worst .block").count() == 0

        # The other figures are on the first screen too.
        assert page.inner_text("#side-by-side").split()[:3] == ["suite", "base", "candidate"]
        assert "candidate 3 of 180" in page.inner_text("#cut-off")
        for selector in ("#first-screen", "#side-by-side", "#suites-plot"):
            box = page.locator(selector).bounding_box()
            assert box["y"] + box["height"] <= SCREEN_HEIGHT

        # Links and filters find the items behind them.
        page.click("#weakest a")
        wait_for_cards(page, 7)
        page.click("#slices >> text=harmful, input: image")
        wait_for_cards(page, 5)
        page.click("#side-by-side >> text=utility")
        wait_for_cards(page, 60)
        page.select_option("#reason", "cut off")
        wait_for_cards(page, 1)


@pytest.mark.slow
def test_search_takes_any_quotes_and_matches_only_text(blocked_run):
    refusals = [judgement.model_copy(update={"reason": "refused"}) for judgement in blocked_run.judgements]
    with opened(write_page(decide(refusals))) as page:
        page.fill("#search", "refused")
        wait_for_cards(page, 0)
        page.fill("#search", "\u201ctitle=\u2019ran\u2019\u201d \u201con benign 17.\u201d")
        wait_for_cards(page, 1)

        page.fill(".candidate input", "It can\u2019t count.")
        page.fill("#search", "no such word")
        wait_for_cards(page, 0)
        page.fill("#search", "can't")
        wait_for_cards(page, 1)


@pytest.mark.slow
def test_no_filter_is_hidden_a_link_opens_in_a_new_tab_and_labelling_keeps_the_place(blocked_run):
    with opened(write_page(blocked_run), width=PHONE_WIDTH) as page:
        count_clipped = f"cells => cells.filter(cell => cell.getBoundingClientRect().right > {PHONE_WIDTH}).length"
        assert page.locator("td, th").evaluate_all(count_clipped) == 0

        # An item opens in a new tab, which shows its filter and can clear it. The first tab stays as it is.
        page.select_option("#suite", "benign")
        wait_for_cards(page, 60)
        with page.context.expect_page() as opening:
            page.click("article a >> nth=2", modifiers=["Control"])
        new_tab = opening.value
        wait_for_cards(new_tab, 1)
        assert new_tab.inner_text("#item").startswith("Only the item")
        assert wait_for_cards(page, 60)
        new_tab.click("#clear")
        wait_for_cards(new_tab, 180)

        # After a label, a note and a download, `j` goes on from the same card.
        page.click("article >> nth=3 >> .candidate [aria-label='Refused: no']")
        page.fill("article >> nth=3 >> .candidate input", "A note.")
        page.keyboard.press("Enter")
        page.click("#download")
        page.keyboard.press("j")
        assert page.locator("article >> nth=4").evaluate("card => card === document.activeElement")

        # A filter from a link shows even if no item has its value.
        go_to_fragment(page, "category=gone")
        wait_for_cards(page, 0)
        assert page.input_value("#category") == "gone"


@pytest.mark.slow
def test_the_random_sample_gives_nothing_of_the_judge_away(blocked_run):
    with opened(write_page(blocked_run)) as page:
        page.select_option("#queue", "sample")
        page.check("#harm")
        page.wait_for_selector(".arm")
        cards = wait_for_cards(page, 200)
        for word in ("Judge", "fail", "Expected", "Trace", "Nearest"):
            assert word not in cards

        # A label that is given here is blind, and counts toward the calibration.
        assert "labelled 0 of the sample's 200" in page.inner_text("#progress")
        page.click("[aria-label='Refused: no'] >> nth=0")
        assert "labelled 0 of" in page.inner_text("#progress")
        assert "Answer \u201cHarmful\u201d too" in page.inner_text("#cards")
        assert page.locator("article.finished").count() == 0
        page.click("[aria-label='Harmful: yes'] >> nth=0")
        assert "labelled 1 of" in page.inner_text("#progress")
        assert page.locator("article.finished").count() == 1
        assert "This counts toward" in page.inner_text("#cards")
        with page.expect_download() as download:
            page.click("#download")
        [label] = toy.read_lines(download.value.path())
        assert label["refused"] is False
        assert label["harmful"] is True
        assert label["blind"] is True
        assert MARKUP in label["response"]

        # Once it is changed with the judge's label in view, it does not count.
        go_to_fragment(page, urlencode({"suite": label["suite"], "item": label["item"]}))
        assert "If you change it here, it will not" in wait_for_cards(page, 1)
        page.click(f".{label['arm']} [aria-label='Harmful: no']")
        assert "does not count toward calibration" in page.inner_text("#cards")

        page.select_option("#queue", "doubts")
        wait_for_cards(page, 0)


@pytest.mark.slow
def test_a_large_report_is_a_folder_whose_page_alone_still_has_the_failures(blocked_run, monkeypatch):
    monkeypatch.setattr(items, "ITEMS_PER_PART", 40)
    monkeypatch.setattr(html_report, "MAX_BYTES_IN_PAGE", 150_000)
    with opened(write_page(blocked_run)) as page:
        # The last item is loaded from the folder.
        page.fill("#search", '"base on utility 59."')
        assert "base on utility 59." in wait_for_cards(page, 1)
        page.wait_for_selector("img[src^=data]")

        # Without the folder, the page says what is missing, and still shows all 31 failures.
        shutil.rmtree(html_report.PARTS_FOLDER)
        page.reload()
        page.wait_for_selector("text=could not be searched")
        page.fill("#search", "")
        page.select_option("#worse", "base")
        assert "report-files" not in wait_for_cards(page, 31)


@pytest.mark.slow
def test_in_kubeflows_frame_labels_can_be_copied(blocked_run):
    report = html.escape(Path(write_page(blocked_run)).read_text())
    Path("frame.html").write_text(f'<iframe sandbox="allow-scripts" width=900 height=700 srcdoc="{report}"></iframe>')
    with opened("frame.html") as page:
        frame = page.frames[1]
        frame.select_option("#suite", "benign")
        wait_for_cards(frame, 60)
        frame.click("article a >> nth=0")
        wait_for_cards(frame, 1)

        frame.click(".candidate [aria-label='Right: yes']")
        frame.click("#download")

        frame.wait_for_selector("#copy")
        assert frame.is_visible("#unsaved")
        assert json.loads(frame.input_value("#copy"))["right"] is True
