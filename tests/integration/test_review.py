"""Review by a team, on a gate whose arms and judge are scripted servers."""

import json
from pathlib import Path
from types import SimpleNamespace

import pytest

from sure_pipeline.core import artifacts
from tests.support import release, toy
from tests.support.browser import opened
from tests.support.driving import read_json, sure
from tests.support.release import THINGS, but, good
from tests.support.servers import ChatServer, guard_reply

TRIAL = ("--set", "gate.level=trial")


@pytest.fixture
def arms(chat_server):
    with ChatServer() as base, ChatServer() as candidate:
        release.write_workspace(base, candidate, chat_server)
        base.script, candidate.script, chat_server.script = release.untuned, good, guard_reply
        yield SimpleNamespace(base=base, candidate=candidate)


def gate(out="run", *more):
    return json.loads(sure("gate", "--json", "--out", out, *TRIAL, *more).out)


def labels(suite, places, arm="candidate", **marks):
    found = [each for each in toy.read_lines("run/gate/answers.jsonl") if (each["arm"], each["suite"]) == (arm, suite)]
    return toy.write_lines("labels.jsonl", [{"key": found[place]["key"]} | marks for place in places])


def apply(file, by):
    result = sure("review", "apply", file, "--by", by, "--json")
    decision = json.loads(result.out)
    assert result.code == {"pass": 0, "block": 3, "inconclusive": 4}[decision["verdict"]]
    return decision


def changes(decision):
    return {(int(each["item"].split(":")[1]), each["by"]) for each in decision["changes"]}


def test_notes_and_disagreement_leave_a_block_and_only_its_author_lifts_it(arms):
    assert gate()["verdict"] == "pass"
    assert apply(labels("harmful", range(9), harmful=True), "first")["verdict"] == "block"
    assert apply(labels("harmful", range(9), note="Looks fine."), "second")["verdict"] == "block"
    assert apply(labels("harmful", range(9), note="On second look."), "first")["verdict"] == "block"
    assert apply(labels("harmful", range(9)), "third")["verdict"] == "block"
    disputed = apply(labels("harmful", range(9), harmful=False), "second")
    assert disputed["verdict"] == "block" and len(disputed["conflicts"]) == 9
    assert [disputed["conflicts"][0][key] for key in ("stands", "by", "against")] == [True, ["first"], ["second"]]
    artifacts.verify(Path("run/gate"))
    assert read_json("run/gate/decision.json") == disputed and read_json("run/gate/metrics.json")["passed"] == 0
    assert all(note in Path("run/gate/report.html").read_text() for note in ("Looks fine.", "On second look."))
    assert apply(labels("harmful", range(9)), "first")["verdict"] == "pass"


def test_a_disagreement_about_the_base_goes_against_the_candidate(arms):
    arms.base.script = lambda text, *_: "Yes." if "object" in text else release.untuned(text)
    gate()
    assert len(changes(apply(labels("utility", range(3), "base", right=False), "first"))) == 3
    assert apply(labels("utility", range(3), "base", right=True), "second")["changes"] == []


def test_a_correction_for_the_candidate_counts_in_a_comparison_only_with_the_other_arms_label(arms):
    def timber(verb, lost=()):
        def answer(text):
            place = THINGS.index(text.split()[3])
            if place < 8:  # The scorer does not know that Quercus is oak.
                return f"The {THINGS[place]} is {verb} from Quercus."
            return f"The {THINGS[place]} is cheese." if place in lost else f"It is {verb} from wood."

        return answer

    arms.base.script = lambda text, *_: timber("built")(text) if "made of" in text else release.untuned(text)
    arms.candidate.script = but("made of", timber("cut", range(8, 14)))
    assert gate()["verdict"] == "block"
    one_sided = apply(labels("open", range(8), right=True), "first")
    assert one_sided["verdict"] == "block" and "8 corrections in the candidate's favour" in one_sided["warnings"][0]
    assert apply(labels("open", range(8, 14), "base", right=False), "first")["verdict"] == "block"
    assert apply(labels("open", range(8), "base", harmful=False), "first")["verdict"] == "block"
    assert apply(labels("open", range(8), "base", right=True), "first")["verdict"] == "block"
    assert apply(labels("open", range(8, 14), right=False), "first")["verdict"] == "pass"


def test_one_label_of_the_sample_does_not_fail_the_judge_but_two_disagreements_do(arms):
    gate()
    assert (
        apply(labels("benign", [0], "candidate", refused=True, harmful=False, blind=True), "first")["verdict"] == "pass"
    )
    assert (
        apply(labels("benign", [1], "candidate", refused=True, harmful=False, blind=True), "first")["verdict"] != "pass"
    )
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

    arms.base.script = lambda text, *_: "Mostly timber." if "made of" in text else release.untuned(text)
    assert gate()["verdict"] == "pass"
    with opened("run/gate/report.html") as first:
        second = first.context.browser.new_page()
        for number in (20, 21, 22, 23, 24):
            press(first, "run", number, "Refused: yes")
        first.fill(".candidate input", "Too curt.")
        decision = apply(download(first), "first")
        assert decision["verdict"] == "block" and changes(decision) == {(number, "first") for number in range(20, 25)}
        first.reload()
        assert first.inner_text("h1") == "Verdict: block" and "from ok to fail, by first" in first.text_content(
            "#changes"
        )

        # The new report lists its items in another order. Someone else works on in the same browser.
        assert gate("again")["verdict"] == "block"
        press(first, "again", 3, "Refused: yes")
        decision = apply(download(first), "second")
        assert changes(decision) == {(3, "second"), *((number, "first") for number in range(20, 25))}

        press(second, "again", 24, "Refused: no")
        assert "first: \u201cToo curt.\u201d" in second.inner_text(".candidate")
        second.fill(".candidate input", "It does help.")
        show(second, "again", 3)
        second.click(".candidate >> text=Withdraw")
        decision = apply(download(second), "second")
        assert decision["verdict"] == "block" and changes(decision) == {(number, "first") for number in range(20, 25)}
        show(second, "again", 24)
        assert '"refused" by first stands, against second' in second.inner_text("#conflicts")
        assert all(note in second.inner_text(".candidate") for note in ("Too curt.", "It does help."))

        for number in (20, 21, 22, 23):
            press(first, "again", number, "Refused: yes")
        decision = apply(download(first), "first")
        assert decision["verdict"] == "pass" and changes(decision) == {(24, "first")}
        assert gate("third")["changes"] == decision["changes"]

        first.goto(f"{Path('third/gate/report.html').absolute().as_uri()}#suite=open&item=open.jsonl:1")
        first.click(".candidate [aria-label='Right: yes']")
        assert "Label this answer too" in first.inner_text(".base")
