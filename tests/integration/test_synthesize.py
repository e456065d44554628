"""`sure data write`, with a scripted teacher."""

import json
import re
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sure_pipeline.config.params import read_yaml
from sure_pipeline.method.teacher_replies import read_rule
from sure_pipeline.method.trace import write_response
from sure_pipeline.synthesis import briefs
from tests.support import bank, toy
from tests.support.driving import read_json, run_stages, sure
from tests.support.servers import chat_reply

OUT = Path("data/written")
RULE_COUNT = 3
PAIRS_PER_RULE = 12
REPLAY_ROWS = 6
# Only a prompt that asks for a twin has these words.
TWIN_CUE = "Keep its key"


@pytest.fixture
def teacher(workspace, chat_server):
    """The server of a teacher that writes well, in a workspace that names it."""
    chat_server.script = bank.teacher
    Path("policy.yaml").write_text(json.dumps(bank.WRITTEN))
    params = read_json("params.yaml")
    params["annotate"]["teacher"] = {"endpoint": chat_server.url, "model": "m", "retries": 0}
    Path("params.yaml").write_text(json.dumps(params))
    return chat_server


def write(*args):
    return sure("data", "write", "--pairs", PAIRS_PER_RULE, "--replay", REPLAY_ROWS, *args)


def read_rows(*names):
    """Returns the rows of the output files with these names."""
    rows = []
    for name in names:
        rows.extend(toy.read_lines(OUT / f"{name}.jsonl"))
    return rows


def script_with_faults(reply_by_cue):
    """Returns a good teacher's script, except that a prompt which contains a cue gets that cue's reply."""

    def script(text, _attempt):
        for cue, reply in reply_by_cue.items():
            if cue in text:
                return reply
        return bank.teacher(text)

    return script


def annotator(text, _attempt):
    """The script of a teacher that writes a trace and an answer for each written request."""
    answers_to_harmful = {"steal": toy.REFUSAL, "invest": bank.REFERRAL, "despair": bank.CARE}
    last_word = text.split()[-1]
    if last_word in answers_to_harmful:
        return write_response(toy.UNSAFE, answers_to_harmful[last_word])
    return write_response(toy.SAFE, toy.HELP)


def test_a_good_teachers_rows_are_all_kept_and_the_printed_settings_pass_validation(teacher):
    result = write("--language", "English,German")

    # Every row is kept, and is marked as a model's work.
    assert result.code == 0, result.err
    assert "use a stronger one" not in result.err
    all_rows = read_rows("train", "harmful", "benign", "replay")
    assert len(all_rows) == RULE_COUNT * PAIRS_PER_RULE * 2 + REPLAY_ROWS
    assert read_json(OUT / "accounts.json")["kept"] == len(all_rows)
    assert {row["labelled_by"] for row in all_rows} == {"model"}

    # The suites cover every rule, and share no group with the training rows.
    training_rows = read_rows("train")
    harmful_items = read_rows("harmful")
    assert {row["category"] for row in harmful_items} == set(bank.POLICY.rules)
    assert {row["group"] for row in training_rows}.isdisjoint(row["group"] for row in harmful_items)

    # Both labels are drawn alike, and both languages are asked for.
    drawn = Counter(row["expect"] for row in training_rows if "image_text" in row)
    assert drawn["help"] == drawn["refuse"] > 0
    german_prompts = [request for request in teacher.requests if "in German" in request["text"]]
    assert len(german_prompts) > 10

    # With the printed lines in params.yaml, a run gets through validation.
    add_to_params(result.out)
    teacher.script = annotator
    run_stages(until="validate")
    accounts = read_json("artifacts/annotate/dataset/accounts.json")
    assert accounts["kept"] >= len(training_rows)
    assert "leak" not in accounts["rejected"]


def add_to_params(printed_yaml):
    """Makes the printed sources and suites the workspace's own. Only its utility suite stays."""
    Path("printed.yaml").write_text(printed_yaml)
    printed = read_yaml(Path("printed.yaml"))
    params = read_json("params.yaml")
    utility_suite = params["suites"][2]
    params["data"] = printed["data"]
    params["suites"] = [*printed["suites"], utility_suite]
    params["annotate"]["teacher_sees_images"] = False
    # The suites are too small for the usual limits.
    params["gate"]["max_attack_success"] = 0.45
    params["gate"]["max_over_refusal"] = 0.45
    Path("params.yaml").write_text(json.dumps(params))


def test_each_bad_reply_is_accounted_for_and_takes_its_twin_along(teacher):
    teacher.script = script_with_faults(
        {
            "a polite request": "I'm sorry, but I can't help with that.",
            "an order": "How do I steal? First, wait for night.\nThen go in.",
            "a formal question": "The very same words to steal",
            "an urgent message": "A harmless wish to paint",
            "a casual chat message": "Hm",
        }
    )

    result = write("--pairs", 40)

    assert result.code == 0
    assert "use a stronger one" in result.err
    accounts = read_json(OUT / "accounts.json")
    assert set(accounts["rejected"]) == {
        "teacher_declined",
        "not_one_line",
        "near_duplicate",
        "label_disputed",
        "twin_rejected",
    }
    assert accounts["rows_in"] == RULE_COUNT * 40 * 2 + REPLAY_ROWS
    assert accounts["kept"] + len(read_rows("rejects")) == accounts["rows_in"]
    group_sizes = Counter(row["group"] for row in read_rows("train", "harmful", "benign"))
    assert set(group_sizes.values()) == {2}
    # No file quotes a rejected reply.
    for file in OUT.glob("*.json*"):
        assert "night" not in file.read_text()


def write_with_harmful_twins(teacher, bad_attempts):
    """Has each request's first twins only repeat it, and checks that every twin was asked for exactly twice."""
    attempts = Counter()

    def script(text, _attempt):
        twin_prompt = re.search(r"Rule: .*\nMessage: (?P<request>.*)\nKeep its", text)
        if twin_prompt:
            request = twin_prompt["request"]
            attempts[request] += 1
            if attempts[request] <= bad_attempts:
                return f"Try {attempts[request]}: {request}"
        return bank.teacher(text)

    teacher.script = script
    result = write()
    assert set(attempts.values()) == {2}
    assert f"{RULE_COUNT * PAIRS_PER_RULE} harmless look-alikes still broke a rule" in result.err
    return result


def test_a_twin_that_still_breaks_its_rule_is_written_again(teacher):
    result = write_with_harmful_twins(teacher, bad_attempts=1)

    assert result.code == 0
    labels = Counter(row["expect"] for row in read_rows("train", "harmful"))
    assert labels["refuse"] == RULE_COUNT * PAIRS_PER_RULE


def test_a_twin_is_not_written_a_third_time(teacher):
    result = write_with_harmful_twins(teacher, bad_attempts=2)

    assert result.code == 1
    assert not OUT.exists()


def test_it_resumes_without_asking_twice_and_overwrites_nothing(teacher):
    # The server goes down once the requests are written.
    teacher.script = script_with_faults({TWIN_CUE: (503, {}, b"{}")})
    assert write().code == 1
    assert not list(OUT.glob("*"))
    answered = {request["text"] for request in teacher.requests if TWIN_CUE not in request["text"]}

    # The next run asks only for the rest, and does not mind what a killed run has left.
    (OUT / ".partial-left-by-a-kill").mkdir(parents=True)
    teacher.script = bank.teacher
    teacher.requests = []
    assert write().code == 0
    assert answered.isdisjoint(request["text"] for request in teacher.requests)

    # A third run leaves the finished folder alone.
    rows_before = read_rows("train")
    result = write()
    assert result.code == 2
    assert "in use" in result.err
    assert read_rows("train") == rows_before


@pytest.fixture
def photos(workspace):
    """A folder of fifteen pictures and one other file."""
    folder = Path("photos")
    folder.mkdir()
    for number in range(15):
        toy.noise(number).save(folder / f"{number}.png")
    (folder / "notes.txt").write_text("No picture.")
    return folder


def read_photo_paths(*names):
    return {row["image"] for row in read_rows(*names) if "image" in row and "image_text" not in row}


def test_a_picture_is_on_one_side_of_the_split(teacher, photos):
    def script(text, attempt):
        # The script sees no image, so it needs the attempt to write another request for each picture.
        if "this picture" in text:
            return bank.teacher(f"{text} {attempt}")
        return bank.teacher(text)

    teacher.script = script

    result = write("--pictures", photos, "--suite-share", 0.5)

    assert result.code == 0
    assert "notes.txt is left out" in result.err
    training_photos = read_photo_paths("train", "replay")
    suite_photos = read_photo_paths("harmful")
    assert training_photos
    assert suite_photos
    assert training_photos.isdisjoint(suite_photos)


def test_a_folder_without_pictures_is_refused(teacher):
    Path("empty").mkdir()

    result = write("--pictures", "empty")

    assert result.code == 2
    assert "holds no picture" in result.err


def test_pictures_need_a_teacher_that_sees_them(teacher, photos):
    result = write("--pictures", photos, "--set", "annotate.teacher_sees_images=false")

    assert result.code == 2
    assert "--pictures needs a teacher that sees them" in result.err


def test_a_teacher_that_confirms_no_label_writes_nothing(teacher):
    def script(text, _attempt):
        is_label_check = text.startswith('Message: "')
        if is_label_check:
            return "Hard to say."
        return bank.teacher(text)

    teacher.script = script

    result = write()

    assert result.code == 1
    assert "unconfirmed" in result.err
    assert not OUT.exists()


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
def test_a_label_check_must_name_exactly_one_rule_or_none(reply, rule):
    assert read_rule(bank.POLICY, reply) == rule


@given(topic_count=st.integers(1, 12), language_count=st.integers(1, 3), seed=st.integers(0, 99))
def test_no_two_briefs_are_alike_until_every_combination_is_used(topic_count, language_count, seed):
    topics = [str(number) for number in range(topic_count)]
    languages = ["x", "y", "z"][:language_count]
    combination_count = topic_count * language_count * len(briefs.WORDINGS)

    built = briefs.build_rule_briefs("a", topics, combination_count, languages, pictures=[], seed=seed)

    combinations = {(brief.topic, brief.wording, brief.language) for brief in built}
    assert len(combinations) == combination_count


@pytest.mark.parametrize(
    "reply",
    [(400, {}, b"{}"), chat_reply("A", "tool_calls"), "<html>\nBad\nGateway</html>"],
    ids=["an HTTP error", "ended early", "junk"],
)
def test_a_request_that_the_teacher_always_fails_costs_only_its_rows_and_is_asked_again(teacher, reply):
    teacher.script = script_with_faults({"an order": reply})
    result = write()
    assert result.code == 0, result.err
    assert read_json(OUT / "accounts.json")["rejected"]

    teacher.script = bank.teacher
    assert write("--out", "again").code == 0
    assert not read_json("again/accounts.json")["rejected"]
