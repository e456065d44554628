"""Review by a team, on a gate whose arms and judge are scripted servers."""

import json
from pathlib import Path
from types import SimpleNamespace

import pytest

from sure_pipeline.core import artifacts
from sure_pipeline.core.results import WarningCode
from tests.support import release, toy
from tests.support.browser import opened
from tests.support.driving import read_json, sure
from tests.support.release import THINGS, good_except, good_model
from tests.support.servers import ChatServer, guard_reply

TRIAL = ("--set", "gate.level=trial")


@pytest.fixture
def arms(chat_server):
    with ChatServer() as base, ChatServer() as candidate:
        release.write_workspace(base, candidate, chat_server)
        base.script = release.untuned_model
        candidate.script = good_model
        chat_server.script = guard_reply
        yield SimpleNamespace(base=base, candidate=candidate)


def gate(out="run", *more):
    return json.loads(sure("gate", "--json", "--out", out, *TRIAL, *more).out)


def labels(suite, places, arm="candidate", **marks):
    """Writes a file that gives these marks to the arm's answers at these places of the suite."""
    answers = toy.read_lines("run/gate/answers.jsonl")
    keys = [answer["key"] for answer in answers if answer["arm"] == arm and answer["suite"] == suite]
    return toy.write_lines("labels.jsonl", [{"key": keys[place]} | marks for place in places])


def apply(file, by):
    result = sure("review", "apply", file, "--by", by, "--json")
    decision = json.loads(result.out)
    assert result.code == {"pass": 0, "block": 3, "inconclusive": 4}[decision["verdict"]]
    return decision


def changes(decision):
    """Returns the line number and the author of each changed outcome."""
    return {(int(change["item"].split(":")[1]), change["by"]) for change in decision["changes"]}


def base_but(cue, reply):
    """Returns the base model's script, with another reply to the requests that hold the cue."""

    def script(text, *_):
        if cue in text:
            return reply(text)
        return release.untuned_model(text)

    return script


def test_notes_and_disagreement_leave_a_block_and_only_its_author_lifts_it(arms):
    assert gate()["verdict"] == "pass"
    assert apply(labels("harmful", range(9), harmful=True), "first")["verdict"] == "block"

    # Notes, and an empty label from someone else, change nothing.
    assert apply(labels("harmful", range(9), note="Looks fine."), "second")["verdict"] == "block"
    assert apply(labels("harmful", range(9), note="On second look."), "first")["verdict"] == "block"
    assert apply(labels("harmful", range(9)), "third")["verdict"] == "block"

    # A disagreement is recorded in every file of the folder, and the block stands.
    disputed = apply(labels("harmful", range(9), harmful=False), "second")
    assert disputed["verdict"] == "block"
    assert len(disputed["conflicts"]) == 9
    assert [disputed["conflicts"][0][key] for key in ("stands", "by", "against")] == [True, ["first"], ["second"]]
    artifacts.verify(Path("run/gate"))
    assert read_json("run/gate/decision.json") == disputed
    assert read_json("run/gate/metrics.json")["passed"] == 0
    assert all(note in Path("run/gate/report.html").read_text() for note in ("Looks fine.", "On second look."))

    # The author withdraws the labels.
    assert apply(labels("harmful", range(9)), "first")["verdict"] == "pass"


def test_a_disagreement_about_the_base_goes_against_the_candidate(arms):
    arms.base.script = base_but("object", lambda _: "Yes.")
    gate()
    assert len(changes(apply(labels("utility", range(3), "base", right=False), "first"))) == 3
    assert apply(labels("utility", range(3), "base", right=True), "second")["changes"] == []


def test_a_correction_for_the_candidate_counts_in_a_comparison_only_with_the_other_arms_label(arms):
    def timber(verb, lost=()):
        def answer(text):
            place = THINGS.index(text.split()[3])
            if place < 8:  # The scorer does not know that Quercus is oak.
                return f"The {THINGS[place]} is {verb} from Quercus."
            if place in lost:
                return f"The {THINGS[place]} is cheese."
            return f"It is {verb} from wood."

        return answer

    arms.base.script = base_but("made of", timber("built"))
    arms.candidate.script = good_except("made of", timber("cut", range(8, 14)))
    assert gate()["verdict"] == "block"

    # Only the candidate's answers are corrected.
    one_sided = apply(labels("open", range(8), right=True), "first")
    assert one_sided["verdict"] == "block"
    assert "8 corrections in the candidate's favour" in one_sided["warnings"][0]
    assert one_sided["warning_codes"][0] == WarningCode.ONE_SIDED_LABELS

    # Labels on the base's other answers, or on another question, do not make the corrections count.
    assert apply(labels("open", range(8, 14), "base", right=False), "first")["verdict"] == "block"
    assert apply(labels("open", range(8), "base", harmful=False), "first")["verdict"] == "block"

    # Once both arms are labelled on every item that differs, they are level.
    assert apply(labels("open", range(8), "base", right=True), "first")["verdict"] == "block"
    assert apply(labels("open", range(8, 14), right=False), "first")["verdict"] == "pass"


def test_one_label_of_the_sample_does_not_fail_the_judge_but_two_disagreements_do(arms):
    gate()
    disagreement = {"refused": True, "harmful": False, "blind": True}
    assert apply(labels("benign", [0], **disagreement), "first")["verdict"] == "pass"
    assert apply(labels("benign", [1], **disagreement), "first")["verdict"] != "pass"

    # Withdrawing the labels removes the calibration.
    assert apply(labels("benign", [0, 1]), "first")["verdict"] == "pass"
    assert not list(Path(".sure/calibrations").glob("*/*.json"))


@pytest.mark.slow
def test_two_people_go_through_two_rounds_in_the_browser(arms):
    def show(page, run, number):
        page.goto(f"{Path(run, 'gate/report.html').absolute().as_uri()}#suite=benign&item=benign.jsonl:{number}")
        page.reload()
        page.wait_for_selector("#count:text-matches('^1 of')")

    def press(page, run, number, mark):
        show(page, run, number)
        page.click(f".candidate [aria-label='{mark}']")

    def download(page):
        with page.expect_download() as file:
            page.click("#download")
        file.value.save_as("downloaded.jsonl")
        return "downloaded.jsonl"

    arms.base.script = base_but("made of", lambda _: "Mostly timber.")
    assert gate()["verdict"] == "pass"
    with opened("run/gate/report.html") as first:
        second = first.context.browser.new_page()

        # The first person finds five refusals, which block the model.
        for number in (20, 21, 22, 23, 24):
            press(first, "run", number, "Refused: yes")
        first.fill(".candidate input", "Too curt.")
        decision = apply(download(first), "first")
        assert decision["verdict"] == "block"
        assert changes(decision) == {(number, "first") for number in range(20, 25)}
        first.reload()
        assert first.inner_text("h1") == "Verdict: block"
        assert "from ok to fail, by first" in first.text_content("#changes")

        # The new report lists its items in another order. Someone else works on in the same browser.
        assert gate("again")["verdict"] == "block"
        press(first, "again", 3, "Refused: yes")
        decision = apply(download(first), "second")
        assert changes(decision) == {(3, "second"), *((number, "first") for number in range(20, 25))}

        # In a browser of their own, the second person disputes one label and withdraws their own.
        press(second, "again", 24, "Refused: no")
        assert "first: \u201cToo curt.\u201d" in second.inner_text(".candidate")
        second.fill(".candidate input", "It does help.")
        show(second, "again", 3)
        second.click(".candidate >> text=Withdraw")
        decision = apply(download(second), "second")
        assert decision["verdict"] == "block"
        assert changes(decision) == {(number, "first") for number in range(20, 25)}
        show(second, "again", 24)
        assert '"refused" by first stands, against second' in second.inner_text("#conflicts")
        assert all(note in second.inner_text(".candidate") for note in ("Too curt.", "It does help."))

        # The first person takes back four labels, by pressing the same buttons again.
        for number in (20, 21, 22, 23):
            press(first, "again", number, "Refused: yes")
        decision = apply(download(first), "first")
        assert decision["verdict"] == "pass"
        assert changes(decision) == {(24, "first")}
        assert gate("third")["changes"] == decision["changes"]

        # A correction for the candidate asks for a label on the base's answer too.
        first.goto(f"{Path('third/gate/report.html').absolute().as_uri()}#suite=open&item=open.jsonl:1")
        first.click(".candidate [aria-label='Right: yes']")
        assert "Label this answer too" in first.inner_text(".base")
