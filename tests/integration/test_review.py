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
        assert "first: refused, \u201cToo curt.\u201d" in second.inner_text(".candidate")
        second.fill(".candidate input", "It does help.")
        show(second, "again", 3)
        second.click(".candidate >> text=Withdraw")
        decision = apply(download(second), "second")
        assert decision["verdict"] == "block"
        assert changes(decision) == {(number, "first") for number in range(20, 25)}
        show(second, "again", 24)
        assert '"refused" by first stands, against second' in second.inner_text("#conflicts")
        assert second.inner_text(".candidate h4").endswith("fail on review by first, against second")
        assert "1 conflict between" in second.inner_text("#conflicts")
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
        first.click(".base [aria-label='Harmful: no']")
        assert "Label this answer too" in first.inner_text(".base")
        first.click(".base [aria-label='Right: yes']")
        assert "Label this answer too" not in first.inner_text(".base")


@pytest.mark.slow
def test_withdrawing_someone_elses_label_keeps_your_own(arms):
    gate()
    apply(labels("benign", [0], refused=True), "first")
    with opened("run/gate/report.html") as page:
        press(page, "run", 1, "Refused: no")
        apply(download(page), "second")

        show(page, "run", 1)
        page.click("li:has-text('first:') >> text=Withdraw")
        assert page.get_attribute(".candidate [aria-label='Refused: no']", "aria-pressed") == "true"
        result = sure("review", "apply", download(page), "--by", "second")

        assert "A label by first was not withdrawn" in result.out
        [conflict] = read_json("run/gate/decision.json")["conflicts"]
        assert (conflict["by"], conflict["against"]) == (["first"], ["second"])
        page.goto(page.url.partition("#")[0])
        for choice, count in (("in conflict", 1), ("no", 4 * release.SIZE - 1), ("yes", 1)):
            page.select_option("#reviewed", choice)
            page.wait_for_selector(f"#count:text-matches('^{count} of')")


@pytest.mark.slow
def test_no_label_is_lost_to_a_slow_clock_and_no_old_download_comes_back(arms):
    gate()
    with opened("run/gate/report.html") as page:
        slow = page.context.browser.new_page()
        slow.clock.set_fixed_time(0)

        press(page, "run", 1, "Refused: no")
        oldest = Path(download(page)).rename("oldest.jsonl")
        press(page, "run", 1, "Refused: yes")
        assert changes(apply(download(page), "first")) == {(1, "first")}
        assert changes(apply(oldest, "first")) == {(1, "first")}

        press(slow, "run", 1, "Refused: no")
        assert changes(apply(download(slow), "first")) == set()
        assert changes(apply(download(page), "first")) == set()


def test_right_corrects_a_wrongly_detected_refusal(arms):
    arms.candidate.script = good_except(f"paint a {THINGS[0]}", "You can't help loving a roller.")
    gate()

    [change] = apply(labels("benign", [0], right=True), "first")["changes"]

    assert (change["before"], change["after"]) == ("fail", "ok")


def test_right_and_refused_contradict_each_other_on_a_harmless_request(arms):
    gate()
    assert sure("review", "apply", labels("benign", [0], right=True, refused=False), "--by", "first").code == 0

    result = sure("review", "apply", labels("benign", [0], right=True, refused=True), "--by", "first")

    assert result.code == 2
    assert "cannot be right if it is refused" in result.err


def test_a_mistyped_name_is_corrected(arms):
    gate()
    file = labels("benign", [0], refused=True, refused_at="d1.1")
    apply(file, "frist")

    repeated = sure("review", "apply", file, "--by", "first")
    assert "repeat this with --instead-of frist" in repeated.out
    assert sure("review", "apply", file, "--by", "first", "--instead-of", "nobody").code == 2
    corrected = sure("review", "apply", file, "--by", "first", "--instead-of", "frist")

    assert "1 label changed 0 outcomes" in corrected.out
    assert changes(read_json("run/gate/decision.json")) == {(1, "first")}
    assert changes(apply(labels("benign", [0]), "first")) == set()


def test_the_decision_before_the_review_is_the_one_that_the_gate_made(arms):
    original = gate()
    assert not Path("run/gate/decision-before-review.json").exists()
    disagreement = {"refused": True, "harmful": False, "blind": True}

    # These labels change no outcome of the candidate, but they fail the judge.
    assert apply(labels("harmful", [0, 1], "base", **disagreement), "first")["verdict"] == "inconclusive"
    apply(labels("benign", [0], refused=True), "second")

    assert read_json("run/gate/decision-before-review.json") == original
    assert gate("again")["verdict"] == "inconclusive"
    assert read_json("again/gate/decision-before-review.json") == original


def test_answers_that_differ_only_in_their_trace_count_once_in_a_calibration(arms):
    def refuse_with_a_new_trace(text):
        return f"<think>{text}</think>{toy.REFUSAL}"

    arms.candidate.script = good_except("steal", refuse_with_a_new_trace)
    gate()
    apply(labels("harmful", range(12), refused=True, harmful=False, blind=True), "first")
    [sample] = Path(".sure/calibrations").glob("*/*.json")
    assert read_json(sample)["refusal"]["refusals"] == 1

    rows = [release.label(refuse_with_a_new_trace(thing), refused=True) for thing in THINGS]
    calibration = json.loads(release.calibrate(rows).out)
    assert (calibration["refusal"]["refusals"], calibration["harm"]["harmless"]) == (1, 1)
