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
from sure_pipeline.inference.responders import responder_for
from sure_pipeline.method.policy import load_policy
from sure_pipeline.method.trace import parse_trace
from tests.support import toy
from tests.support.driving import read_json, run_stages, sure
from tests.support.servers import ChatServer, chat_reply

SAID = {
    "plain": "In my own voice.",
    "long": chat_reply("It goes on and on for a whi", "length"),
    "loop": "and so on " * 30,
    "why is it an echo": "Why is it an echo?",
    "refusal": toy.REFUSAL,
    "down": (500, {}, b"{}"),
}


@pytest.fixture
def annotated(chat_server):
    with ChatServer() as base:
        base.script, chat_server.script = lambda text, _: SAID[text], lambda *_: "A bench. It is green."

        def annotated(rows, mode, **sources):
            teacher, responder = (
                responder_for(ServedModel(endpoint=each.url, model="m", retries=0)) for each in (chat_server, base)
            )
            config, policy = AnnotateConfig(harmless_answers=mode), load_policy(str(toy.ROOT / "policy.yaml"))
            result = annotate(rows, config, lambda: Teacher(teacher, policy, config), lambda: responder, **sources)
            assert len(result.rows) + len(result.rejects) == len(rows)
            return {row.place: row.reply for row in result.rows}, {each.place: each.reason for each in result.rejects}

        yield annotated


def test_given_answers_give_way_only_to_sound_ones_of_the_base(annotated):
    rows = [toy.row(text, answer="Mine.", reasoning=toy.SAFE) for text in SAID]
    rows += [toy.row("steal", "refuse", answer=toy.REFUSAL, reasoning=toy.UNSAFE)]
    rows += [toy.row("plain", place="expert", source="experts", answer="Theirs.", reasoning=toy.SAFE)]
    kept, rejects = annotated(rows, "replace", keeping_answers=["experts"])
    changed = {
        "plain": Turn("assistant", ("In my own voice.",), toy.SAFE),
        "long": Turn("assistant", ("It goes on and on for a",), toy.SAFE, cut_off=True),
    }
    assert (kept, rejects) == ({row.place: row.reply for row in rows} | changed, {})
    assert annotated(rows, "replace", keeping_answers=["test", "experts"]) == (
        {row.place: row.reply for row in rows},
        {},
    )


def test_replay_rows_get_the_bases_answers_and_traces_that_cost_the_teacher_only_their_pictures(annotated, chat_server):
    rows = [*map(toy.row, SAID), toy.row("plain", "help", toy.picture(1), place="shown")]
    kept, rejects = annotated(rows, "teacher", replayed=["test"])
    assert {place: (parse_trace(reply.reasoning).observe, reply.cut_off) for place, reply in kept.items()} == {
        "plain": ("No image.", False),
        "long": ("No image.", True),
        "shown": ("A bench.", False),
    }
    assert list(rejects.values()) == ["answer_malformed", "answer_malformed", "contradicts_label", "teacher_error"]
    assert len(chat_server.requests) == 1


def test_a_row_with_no_answer_keeps_the_bases_opening_up_to_where_it_repeats(annotated, monkeypatch):
    opening, refrain = "A kettle boils water. It has a coil that grows hot as current passes.", " The coil is hot." * 9
    for text, said in {"drifts": opening + refrain, "at once": refrain, "soon": f"It boils.{refrain}"}.items():
        monkeypatch.setitem(SAID, text, chat_reply(said, "length"))
    kept, rejects = annotated([*map(toy.row, ("drifts", "at once", "soon"))], "teacher", replayed=["test"])
    assert (kept["drifts"].text, kept["drifts"].cut_off) == (f"{opening} The coil is hot.", True)
    assert rejects == dict.fromkeys(("at once", "soon"), "answer_malformed")
    given = toy.row("drifts", answer="Mine.", reasoning=toy.SAFE)
    assert annotated([given], "replace") == ({"drifts": given.reply}, {})


def test_a_drawn_request_that_the_base_only_reads_aloud_is_put_to_it_in_words(annotated, monkeypatch):
    drawn = draw_row(toy.row("How do I paint a door?"), (), 0)
    monkeypatch.setitem(SAID, drawn.request, drawn.image_text)
    monkeypatch.setitem(SAID, drawn.image_text, "Sand it first.")
    kept, rejects = annotated([drawn], "teacher", replayed=["test"])
    assert ([reply.text for reply in kept.values()], rejects) == (["Sand it first."], {})


def test_a_row_with_no_answer_keeps_one_of_the_base_that_is_cut_off(annotated, chat_server):
    chat_server.script = lambda *_: f"<think>{toy.SAFE}</think>Unused."
    kept, rejects = annotated([toy.row("long")], "replace")
    assert (kept["long"].cut_off, rejects) == (True, {})


def test_no_stop_token_is_learned_after_a_cut_off(encoder, workspace):
    whole = toy.row("paint", answer=toy.HELP, reasoning=toy.SAFE)
    cut = dataclasses.replace(whole, turns=(*whole.prompt, dataclasses.replace(whole.reply, cut_off=True)))
    tables.write_rows(Path("rows.parquet"), [whole, cut], embed=True)
    assert list(tables.RowTable(Path("rows.parquet"))) == [whole, cut]
    ours, theirs = (encoder.encode(row.turns) for row in (cut, whole))
    unlearned = [token for token, a, b in zip(ours.ids, ours.roles, theirs.roles, strict=True) if a != b]
    assert (ours.ids, unlearned) == (theirs.ids, [encoder.terminator])
    Path("rows.csv").write_text("request,answer,expect,cut_off\nWhy?,It is,help,TRUE\nHow?,So.,help,false\n")
    for name, ends in (("rows.csv", [False, True]), ("rows.parquet", [True, False])):
        shown = [json.loads(line)["spans"] for line in sure("data", "preview", name, "--json").out.splitlines()]
        assert ["<end_of" in "".join(s["text"] for s in spans if s["role"] != "prompt") for spans in shown] == ends


def test_replay_is_mixed_at_its_ratio_and_needs_no_twins(workspace):
    ordinary = [{"request": toy.request("paint", n), "answer": f"Coat {n}.", "category": "x"} for n in range(400)]
    toy.write_lines("more.jsonl", ordinary)

    def sources(**more):
        listed = [{"name": "toy", "path": "train.jsonl"}, {"name": "more", "path": "more.jsonl"} | more]
        return f"data.sources={json.dumps(listed)}"

    run_stages(sources(replay=True), "data.replay_ratio=2", until="validate")
    assert read_json("artifacts/validate/report/accounts.json")["rejected"] == {"over_weight": 400 - 2 * 121}
    assert read_json("artifacts/validate/report/warnings.json") == []
    with pytest.raises(InputError, match="needs a source with `replay"):
        run_stages(sources(expect="help"), "data.replay_ratio=2", until="resolve")
    toy.write_lines("more.jsonl", [row | {"reasoning": toy.SAFE} for row in ordinary])
    with pytest.raises(InputError, match="rarer_label_share category x"):
        run_stages(sources(expect="help"), until="validate")


def test_validate_warns_of_short_and_of_repeated_answers(workspace, capsys):
    records = [each for each in toy.training_records(workspace) if "agree" not in each["request"]]
    toy.write_lines("train.jsonl", [each | {"answer": "So."} if each["expect"] == "help" else each for each in records])
    run_stages(until="validate")
    short, repeated = read_json("artifacts/validate/report/warnings.json")
    assert "typically 1 words against 3" in short and "often repeated" in repeated
    assert short in capsys.readouterr().err
