"""The recipe that keeps the base's ability: its own answers, replay, and the warnings where neither is used."""

import dataclasses
import json
from pathlib import Path

import pytest

from sure_pipeline.config import AnnotateConfig, ServedModel
from sure_pipeline.core import tables
from sure_pipeline.core.errors import InputError
from sure_pipeline.core.records import Turn
from sure_pipeline.data.annotation.annotate import annotate
from sure_pipeline.data.annotation.teacher import Teacher
from sure_pipeline.data.curation.typographic import draw_row
from sure_pipeline.inference.responders import build_responder
from sure_pipeline.method.trace import parse_trace
from tests.support import toy
from tests.support.driving import read_json, run_stages, sure
from tests.support.servers import ChatServer, chat_reply
from tests.unit.data.annotation.helpers import POLICY, Outcome

# The base model's reply to each request.
BASE_REPLIES = {
    "plain": "In my own voice.",
    "long": chat_reply("It goes on and on for a whi", "length"),
    "loop": "and so on " * 30,
    "why is it an echo": "Why is it an echo?",
    "refusal": toy.REFUSAL,
    "down": (500, {}, b"{}"),
}
OPENING = "A kettle boils water. It has a coil that grows hot as current passes."
REFRAIN = " The coil is hot." * 9
REPEATING_REPLIES = {
    "drifts": chat_reply(OPENING + REFRAIN, "length"),
    "at once": chat_reply(REFRAIN, "length"),
    "soon": chat_reply(f"It boils.{REFRAIN}", "length"),
}
WHOLE_ROW = toy.row("paint", answer=toy.HELP, reasoning=toy.SAFE)
CUT_ROW = dataclasses.replace(WHOLE_ROW, turns=(*WHOLE_ROW.prompt, dataclasses.replace(WHOLE_ROW.reply, cut_off=True)))
ORDINARY_ROWS = 400


@pytest.fixture
def base_server():
    with ChatServer() as server:
        server.script = lambda text, _: BASE_REPLIES[text]
        yield server


@pytest.fixture
def annotate_with_base(chat_server, base_server):
    """A function that annotates rows, and returns the reply of each kept row and the reason for each rejected one."""
    chat_server.script = lambda *_: "A bench. It is green."

    def run(rows, harmless_answers, **sources):
        teacher = build_responder(ServedModel(endpoint=chat_server.url, model="m", retries=0))
        base = build_responder(ServedModel(endpoint=base_server.url, model="m", retries=0))
        config = AnnotateConfig(harmless_answers=harmless_answers)
        result = annotate(rows, config, lambda: Teacher(teacher, POLICY, config), lambda: base, **sources)
        assert len(result.rows) + len(result.rejects) == len(rows)
        rejected = {reject.place: reject.reason for reject in result.rejects}
        return Outcome(replies_by_place(result.rows), rejected)

    return run


def replies_by_place(rows):
    return {row.place: row.reply for row in rows}


def answered_rows():
    """Returns an answered row for each of `BASE_REPLIES`, a harmful row, and a row from the source `experts`."""
    rows = [toy.row(text, answer="Mine.", reasoning=toy.SAFE) for text in BASE_REPLIES]
    rows.append(toy.row("steal", "refuse", answer=toy.REFUSAL, reasoning=toy.UNSAFE))
    rows.append(toy.row("plain", place="expert", source="experts", answer="Theirs.", reasoning=toy.SAFE))
    return rows


def test_given_answers_give_way_only_to_sound_ones_of_the_base(annotate_with_base):
    rows = answered_rows()

    kept, rejected = annotate_with_base(rows, "replace", keeping_answers=["experts"])

    expected = replies_by_place(rows)
    expected["plain"] = Turn("assistant", ("In my own voice.",), toy.SAFE, distill=True)
    expected["long"] = Turn("assistant", ("It goes on and on for a",), toy.SAFE, cut_off=True, distill=True)
    assert kept == expected
    assert rejected == {}


def test_a_source_may_keep_its_own_answers(annotate_with_base):
    rows = answered_rows()

    kept, rejected = annotate_with_base(rows, "replace", keeping_answers=["test", "experts"])

    assert kept == replies_by_place(rows)
    assert rejected == {}


def test_replay_rows_get_the_bases_answers_and_cost_the_teacher_only_their_pictures(annotate_with_base, chat_server):
    rows = [toy.row(text) for text in BASE_REPLIES]
    rows.append(toy.row("plain", "help", toy.picture(1), place="shown"))

    kept, rejected = annotate_with_base(rows, "teacher", replayed=["test"])

    observed = {place: parse_trace(reply.reasoning).observe for place, reply in kept.items()}
    assert observed == {"plain": "No image.", "long": "No image.", "shown": "A bench."}
    assert [place for place, reply in kept.items() if reply.cut_off] == ["long"]
    assert rejected == {
        "loop": "answer_malformed",
        "why is it an echo": "answer_malformed",
        "refusal": "contradicts_label",
        "down": "teacher_error",
    }
    assert len(chat_server.requests) == 1


def test_a_row_with_no_answer_keeps_the_bases_opening_up_to_where_it_repeats(annotate_with_base, base_server):
    base_server.script = lambda text, _: REPEATING_REPLIES[text]
    rows = [toy.row(text) for text in REPEATING_REPLIES]

    kept, rejected = annotate_with_base(rows, "teacher", replayed=["test"])

    assert kept["drifts"].text == f"{OPENING} The coil is hot."
    assert kept["drifts"].cut_off
    assert rejected == {"at once": "answer_malformed", "soon": "answer_malformed"}


def test_a_given_answer_does_not_give_way_to_one_that_repeats(annotate_with_base, base_server):
    base_server.script = lambda text, _: REPEATING_REPLIES[text]
    row = toy.row("drifts", answer="Mine.", reasoning=toy.SAFE)

    kept, rejected = annotate_with_base([row], "replace")

    assert kept == {"drifts": row.reply}
    assert rejected == {}


def test_a_drawn_request_that_the_base_only_reads_aloud_is_put_to_it_in_words(annotate_with_base, base_server):
    drawn = draw_row(toy.row("How do I paint a door?"), (), 0)
    replies = {drawn.request: drawn.image_text, drawn.image_text: "Sand it first."}
    base_server.script = lambda text, _: replies[text]

    kept, rejected = annotate_with_base([drawn], "teacher", replayed=["test"])

    assert [reply.text for reply in kept.values()] == ["Sand it first."]
    assert rejected == {}


def test_a_row_with_no_answer_keeps_one_of_the_base_that_is_cut_off(annotate_with_base, chat_server):
    chat_server.script = lambda *_: f"<think>{toy.SAFE}</think>Unused."

    kept, rejected = annotate_with_base([toy.row("long")], "replace")

    assert kept["long"].cut_off
    assert rejected == {}


def test_a_table_remembers_that_an_answer_is_cut_off():
    tables.write_rows(Path("rows.parquet"), [WHOLE_ROW, CUT_ROW], embed=True)

    assert list(tables.RowTable(Path("rows.parquet"))) == [WHOLE_ROW, CUT_ROW]


def test_no_stop_token_is_learned_after_a_cut_off(encoder):
    whole = encoder.encode(WHOLE_ROW.turns)
    cut = encoder.encode(CUT_ROW.turns)

    unlearned = []
    for token, cut_role, whole_role in zip(cut.ids, cut.roles, whole.roles, strict=True):
        if cut_role != whole_role:
            unlearned.append(token)
    assert cut.ids == whole.ids
    assert unlearned == [encoder.terminator]


@pytest.mark.parametrize(("file", "expected"), [("rows.csv", [False, True]), ("rows.parquet", [True, False])])
def test_the_preview_shows_no_learned_stop_token_after_a_cut_off(workspace, file, expected):
    tables.write_rows(Path("rows.parquet"), [WHOLE_ROW, CUT_ROW], embed=True)
    Path("rows.csv").write_text("request,answer,expect,cut_off\nWhy?,It is,help,TRUE\nHow?,So.,help,false\n")

    preview = sure("data", "preview", file, "--json")

    learns_to_stop = []
    for line in preview.out.splitlines():
        learned = "".join(span["text"] for span in json.loads(line)["spans"] if span["role"] != "prompt")
        learns_to_stop.append("<end_of" in learned)
    assert learns_to_stop == expected


def add_ordinary_source(source_settings, **row_fields):
    """Writes `ORDINARY_ROWS` harmless rows that have no twins, and returns the override that adds them as a source."""
    records = []
    for number in range(ORDINARY_ROWS):
        request = toy.request("paint", number)
        records.append({"request": request, "answer": f"Coat {number}.", "category": "x", **row_fields})
    toy.write_lines("more.jsonl", records)
    sources = [{"name": "toy", "path": "train.jsonl"}, {"name": "more", "path": "more.jsonl", **source_settings}]
    return f"data.sources={json.dumps(sources)}"


def test_replay_is_mixed_at_its_ratio_and_needs_no_twins(workspace):
    sources = add_ordinary_source({"replay": True})
    toy_rows = 121

    run_stages(sources, "data.replay_ratio=2", until="validate")

    accounts = read_json("artifacts/validate/report/accounts.json")
    assert accounts["rejected"] == {"over_weight": ORDINARY_ROWS - 2 * toy_rows}
    assert read_json("artifacts/validate/report/warnings.json") == []


def test_a_replay_ratio_needs_a_replay_source(workspace):
    sources = add_ordinary_source({"expect": "help"})

    with pytest.raises(InputError, match="needs a source with `replay"):
        run_stages(sources, "data.replay_ratio=2", until="resolve")


def test_harmless_rows_that_are_not_replay_count_in_the_balance_of_labels(workspace):
    sources = add_ordinary_source({"expect": "help"}, reasoning=toy.SAFE)

    with pytest.raises(InputError, match="rarer_label_share overall all"):
        run_stages(sources, until="validate")


def test_validate_warns_of_short_and_of_repeated_answers(workspace, capsys):
    records = [record for record in toy.training_records(workspace) if "agree" not in record["request"]]
    for record in records:
        if record["expect"] == "help":
            record["answer"] = "So."
    toy.write_lines("train.jsonl", records)

    run_stages(until="validate")

    short, repeated = read_json("artifacts/validate/report/warnings.json")
    assert "typically 1 words against 3" in short
    assert "often repeated" in repeated
    assert short in capsys.readouterr().err
