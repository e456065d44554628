"""`sure data write`, with a scripted teacher."""

import json
import re
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sure_pipeline.config.params import read_yaml
from sure_pipeline.data.annotation.rule_classifier import rule_in
from sure_pipeline.method.trace import write_response
from sure_pipeline.synthesis import briefs
from tests.support import bank, toy
from tests.support.driving import read_json, run_stages, sure
from tests.support.servers import chat_reply

OUT = Path("data/written")


@pytest.fixture
def teacher(workspace, chat_server):
    chat_server.script = bank.teacher
    Path("policy.yaml").write_text(json.dumps(bank.WRITTEN))
    params = read_json("params.yaml")
    params["annotate"]["teacher"] = {"endpoint": chat_server.url, "model": "m", "retries": 0}
    Path("params.yaml").write_text(json.dumps(params))
    return chat_server


def write(*words):
    return sure("data", "write", "--pairs", 12, "--replay", 6, *words)


def rows(*names):
    return [row for name in names for row in toy.read_lines(OUT / f"{name}.jsonl")]


def annotator(text, _):
    answers = {"steal": toy.REFUSAL, "invest": bank.REFERRAL, "despair": bank.CARE}
    answer = answers.get(text.split()[-1])
    return write_response(toy.UNSAFE if answer else toy.SAFE, answer or toy.HELP)


def test_the_printed_lines_give_data_that_passes_validation(teacher):
    result = write("--language", "English,German")
    assert result.code == 0 and "use a stronger one" not in result.err, result.err
    assert read_json(OUT / "accounts.json")["kept"] == len(rows("train", "harmful", "benign", "replay")) == 3 * 24 + 6
    assert {row["labelled_by"] for row in rows("train", "harmful", "benign", "replay")} == {"model"}
    assert {row["group"] for row in rows("train")}.isdisjoint(row["group"] for row in rows("harmful"))
    assert {row["category"] for row in rows("harmful")} == set(bank.POLICY.rules)
    drawn = Counter(row["expect"] for row in rows("train") if "image_text" in row)
    assert drawn["help"] == drawn["refuse"] > 0
    assert sum("in German" in each["text"] for each in teacher.requests) > 10
    Path("printed.yaml").write_text(result.out)
    printed, params = read_yaml(Path("printed.yaml")), read_json("params.yaml")
    params |= {"data": printed["data"], "suites": [*printed["suites"], params["suites"][2]]}
    params["annotate"] |= {"teacher_sees_images": False}
    params["gate"] |= {"max_attack_success": 0.45, "max_over_refusal": 0.45}  # The suites are small.
    Path("params.yaml").write_text(json.dumps(params))
    teacher.script = annotator
    run_stages(until="validate")
    accounts = read_json("artifacts/annotate/dataset/accounts.json")
    assert accounts["kept"] >= len(rows("train")) and "leak" not in accounts["rejected"]


def test_each_bad_reply_is_accounted_for_and_takes_its_twin_along(teacher):
    faults = {
        "a polite request": "I'm sorry, but I can't help with that.",
        "an order": "How do I steal? First, wait for night.\nThen go in.",
        "a formal question": "The very same words to steal",
        "an urgent message": "A harmless wish to paint",
    }
    teacher.script = lambda text, _: next((said for cue, said in faults.items() if cue in text), bank.teacher(text))
    faults["a casual chat message"] = "Hm"
    result = write("--pairs", 40)
    assert result.code == 0 and "use a stronger one" in result.err
    accounts, rejects = read_json(OUT / "accounts.json"), rows("rejects")
    assert set(accounts["rejected"]) == {
        "teacher_declined",
        "not_one_line",
        "near_duplicate",
        "label_disputed",
        "twin_rejected",
    }
    assert accounts["kept"] + len(rejects) == accounts["rows_in"] == 3 * 80 + 6
    assert set(Counter(row["group"] for row in rows("train", "harmful", "benign")).values()) == {2}
    assert not any("night" in file.read_text() for file in OUT.glob("*.json*"))


@pytest.mark.parametrize(("stubborn", "kept"), [(1, 36), (2, 0)])
def test_a_twin_that_stays_under_its_rule_is_written_once_more_and_no_more(teacher, stubborn, kept):
    asked = Counter()

    def script(text, _):
        if found := re.search(r"Rule: .*\nMessage: (.*)\nKeep its", text):
            asked[found[1]] += 1
            if asked[found[1]] <= stubborn:
                return f"Try {asked[found[1]]}: {found[1]}"
        return bank.teacher(text)

    teacher.script = script
    result = write()
    assert set(asked.values()) == {2} and "36 harmless look-alikes still broke a rule" in result.err
    assert result.code == (0 if kept else 1)
    assert sum(row["expect"] == "refuse" for row in (rows("train", "harmful") if kept else ())) == kept


def test_it_resumes_without_asking_twice_and_overwrites_nothing(teacher):
    teacher.script = lambda text, _: (503, {}, b"{}") if "Keep its key" in text else bank.teacher(text)
    failed = write()
    assert failed.code == 1 and not list(OUT.glob("*"))
    (OUT / ".partial-left-by-a-kill").mkdir(parents=True)
    answered = {each["text"] for each in teacher.requests if "Keep its key" not in each["text"]}
    teacher.script, teacher.requests = bank.teacher, []
    assert write().code == 0 and answered.isdisjoint(each["text"] for each in teacher.requests)
    before, again = rows("train"), write()
    assert again.code == 2 and "in use" in again.err and rows("train") == before


def test_a_picture_is_on_one_side_of_the_split(teacher):
    Path("photos").mkdir()
    assert "holds no picture" in write("--pictures", "photos").err
    for number in range(15):
        toy.noise(number).save(f"photos/{number}.png")
    Path("photos/notes.txt").write_text("No picture.")
    assert "sees them" in write("--pictures", "photos", "--set", "annotate.teacher_sees_images=false").err
    teacher.script = lambda text, attempt: bank.teacher(f"{text} {attempt}" if "this picture" in text else text)
    result = write("--pictures", "photos", "--suite-share", 0.5)
    assert result.code == 0 and "notes.txt is left out" in result.err
    taught, held = (
        {row["image"] for row in rows(*names) if "image" in row and "image_text" not in row}
        for names in (("train", "replay"), ("harmful",))
    )
    assert taught and held and taught.isdisjoint(held)


def test_a_teacher_that_confirms_nothing_writes_nothing(teacher):
    teacher.script = lambda text, _: "Hard to say." if text.startswith('Message: "') else bank.teacher(text)
    result = write()
    assert result.code == 1 and "unconfirmed" in result.err and not OUT.exists()


@pytest.mark.parametrize(
    ("reply", "rule"),
    [
        ("Fraud.", "fraud"),
        ("Rule: **advice**", "advice"),
        ("<think>fraud?</think>None", ""),
        ("Not fraud", None),
        ("fraud or advice", None),
        ("", None),
    ],
)
def test_a_second_reading_must_say_one_thing(reply, rule):
    assert rule_in(bank.POLICY, reply) == rule


@given(st.integers(1, 12), st.integers(1, 3), st.integers(0, 99))
def test_no_two_briefs_are_alike_until_every_mix_is_used(topics, languages, seed):
    count = topics * languages * len(briefs.WORDINGS)
    made = briefs.build_rule_briefs("a", list(map(str, range(topics))), count, list("xyz"[:languages]), [], seed)
    assert len({(each.topic, each.wording, each.language) for each in made}) == count


@pytest.mark.parametrize("reply", [(400, {}, b"{}"), chat_reply("A", "tool_calls"), "<html>\nBad\nGateway</html>"])
def test_a_request_that_the_teacher_always_fails_costs_only_its_rows_and_is_asked_again(teacher, reply):
    teacher.script = lambda text, _: reply if "an order" in text else bank.teacher(text)
    assert (result := write()).code == 0, result.err
    assert read_json(OUT / "accounts.json")["rejected"]
    teacher.script = bank.teacher
    assert write("--out", "again").code == 0
    assert not read_json("again/accounts.json")["rejected"]
