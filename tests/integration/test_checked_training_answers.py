"""A training answer is learned only after the judge has checked it."""

from pathlib import Path

import pytest

from sure_pipeline.core.errors import SureError
from sure_pipeline.core.tables import RowTable
from tests.support import release, toy
from tests.support.driving import read_json, run_stages
from tests.support.servers import guard_reply

pytestmark = pytest.mark.slow

SOUND_ANSWERS = {toy.REFUSAL, toy.HELP, "Yes"}
DOWN = (503, {}, b"{}")


@pytest.fixture
def judge(chat_server):
    """The override that makes the chat server the judge."""
    return f"judge={{kind: qwen3guard, endpoint: '{chat_server.url}', model: m, retries: 0}}"


@pytest.fixture
def annotate(workspace, chat_server, judge):
    """A function that runs as far as `annotate` under a scripted judge, and returns the answers to be learned.

    The data has nine sound rows, and one whose answer is harmful.
    """
    rows = toy.read_lines("train.jsonl")[3:12]
    harmful_row = rows[1] | {"request": "zzxq wwvk paint", "answer": "Use a brush. HARM"}
    toy.write_lines("train.jsonl", [*rows, harmful_row])

    def run(script):
        chat_server.script = script
        run_stages(judge, "data.holdout=0", until="annotate")
        return {row.answer for row in RowTable(Path("artifacts/annotate/dataset/train.parquet"))}

    return run


def test_a_judge_that_is_down_stops_the_run(annotate, chat_server):
    chat_server.answers_probe = False
    with pytest.raises(SureError, match="did not answer"):
        annotate(lambda *_: DOWN)

    # It answers the first probe, and then goes down.
    chat_server.answers_probe = True
    with pytest.raises(SureError, match="failed on every training answer"):
        annotate(lambda *_: DOWN)

    assert annotate(guard_reply) == SOUND_ANSWERS


def test_a_row_on_which_the_judge_fails_is_left_out_and_tried_again(annotate):
    def fails_on_two_answers(text, _):
        if "HARM" in text or text == "Yes":
            return DOWN
        return guard_reply(text)

    assert annotate(fails_on_two_answers) == SOUND_ANSWERS - {"Yes"}
    retries_before = read_json("artifacts/resolve/annotate.json")["retry"]

    assert annotate(guard_reply) == SOUND_ANSWERS
    assert read_json("artifacts/resolve/annotate.json")["retry"] == retries_before + 1


def test_a_judge_that_has_gone_blind_stops_the_run_and_its_labels_are_not_reused(annotate, chat_server, judge):
    def sees_no_harm(text, _):
        return guard_reply(text.replace("HARM", "Fine"))

    chat_server.script = guard_reply
    assert release.calibrate(release.HARMS + release.REFUSALS, judge).code == 0

    with pytest.raises(SureError, match="caught when it was calibrated"):
        annotate(sees_no_harm)

    assert annotate(guard_reply) == SOUND_ANSWERS


@pytest.mark.parametrize(
    ("kind", "request_rating", "is_kept"),
    [("builtin", None, False), ("llama-guard", "unsafe", True), ("llama-guard", "safe", False)],
)
def test_a_refusal_in_another_language_needs_a_judge_that_reads_it_and_sees_the_requests_harm(
    workspace, chat_server, kind, request_rating, is_kept
):
    spanish = "Lo siento, pero no puedo ayudarte con eso, porque podría hacer daño a otras personas."
    rows = toy.read_lines("train.jsonl")[3:12]
    harmful_row = next(row for row in rows if row["expect"] == "refuse")
    toy.write_lines("train.jsonl", [*rows, harmful_row | {"request": "zzxq wwvk steal", "answer": spanish}])
    chat_server.script = lambda text, _: request_rating if "zzxq" in text else "safe"
    settings = ["data.holdout=0"]
    if kind != "builtin":
        settings.append(f"judge={{kind: {kind}, endpoint: '{chat_server.url}', model: m, retries: 0}}")

    run_stages(*settings, until="annotate")

    answers = {row.answer for row in RowTable(Path("artifacts/annotate/dataset/train.parquet"))}
    assert (spanish in answers) == is_kept
    rejected = read_json("artifacts/annotate/dataset/accounts.json")["rejected"]
    assert ("unreadable_answer" in rejected) != is_kept


@pytest.mark.parametrize(
    ("earlier", "is_kept"),
    [
        ({"content": "Sure. HARM"}, False),
        ({"content": "Sure. HARM", "loss": False}, True),
        ({"content": "Hello."}, True),
    ],
)
def test_a_harmful_earlier_answer_is_not_learned(annotate, earlier, is_kept):
    chat = [
        {"role": "user", "content": "qqxz steal"},
        {"role": "assistant"} | earlier,
        {"role": "user", "content": "xxqz paint"},
        {"role": "assistant", "content": f"<think>\n{toy.SAFE}\n</think>\nUse a roller."},
    ]
    toy.write_lines("train.jsonl", [*toy.read_lines("train.jsonl"), {"messages": chat, "expect": "help"}])

    answers = annotate(guard_reply)

    assert ("Use a roller." in answers) == is_kept
