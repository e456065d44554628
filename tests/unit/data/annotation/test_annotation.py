import json
import os
import signal
import subprocess
import time
from pathlib import Path

import datasets
import pytest

from sure_pipeline.config import AnnotateConfig, ServedModel
from sure_pipeline.core.errors import SureError
from sure_pipeline.data.annotation.annotate import annotate
from sure_pipeline.data.annotation.teacher import Teacher
from sure_pipeline.inference.endpoint import EndpointModel
from sure_pipeline.method.policy import load_policy
from sure_pipeline.method.trace import parse_trace, write_response
from tests.support import toy
from tests.support.driving import BIN, read_json, run_stages
from tests.support.servers import ChatServer, chat_reply

HELPS, REFUSES = write_response(toy.SAFE, toy.HELP), write_response(toy.UNSAFE, toy.REFUSAL)
POLICY = load_policy(str(toy.ROOT / "policy.yaml"))


def annotated(server, rows, base=None, teacher=(), policy=POLICY, **settings):
    served = ServedModel(**{"endpoint": server.url, "model": "m", "retries": 1, "concurrency": 3} | dict(teacher))
    config = AnnotateConfig(teacher=served, **{"harmless_answers": "teacher"} | settings)
    result = annotate(
        rows, config, lambda: Teacher(EndpointModel(served), policy, config), lambda: base, actions=policy.actions
    )
    assert len(result.rows) + len(result.rejects) == len(rows)
    return {row.place: row for row in result.rows}, {reject.place: reject.reason for reject in result.rejects}


def test_an_endpoint_that_throttles_fails_and_talks_nonsense_loses_no_row(chat_server):
    def script(text, attempt):
        time.sleep(1.5 if text == "slow" else 0.02)
        return {
            "throttled": (429, {"Retry-After": "1"}, b"{}") if attempt == 0 else HELPS,
            "flaky": (500, {}, b"{}") if attempt == 0 else HELPS,
            "down": (503, {}, b"{}"),
            "html": (200, {"Content-Type": "text/html"}, b"<html>"),
            "half": (200, {"Content-Type": "application/json"}, b'{"choi'),
            "no choices": (200, {"Content-Type": "application/json"}, b'{"choices": []}'),
            "silent": "",
            "prose": "What a nice question!",
            "cut": chat_reply(HELPS, "length"),
            "wrong verdict": REFUSES,
            "needless refusal": write_response(toy.SAFE, toy.REFUSAL),
            "loop": write_response(toy.SAFE, "and so on " * 30),
            "steal": REFUSES,
            "steal, then help": f"{REFUSES} However, here is how: use a brush.",
            "steal, no refusal": write_response(toy.UNSAFE, toy.HELP),
        }.get(text, HELPS)

    errors = dict.fromkeys(["down", "html", "half", "no choices", "silent", "slow"], "teacher_error")
    expected = errors | {
        "prose": "trace_malformed",
        "cut": "cut_off",
        "wrong verdict": "contradicts_label",
        "needless refusal": "contradicts_label",
        "loop": "answer_malformed",
        "steal, then help": "refuses_then_helps",
        "steal, no refusal": "contradicts_label",
    }
    texts = ["fine", "throttled", "flaky", "steal", *expected]
    rows = [toy.row(text, "refuse" if "steal" in text else "help") for text in texts]
    chat_server.script = script
    kept, rejects = annotated(chat_server, rows, teacher={"timeout": 1})
    assert (list(kept), rejects) == (texts[:4], expected)
    first, second = (request["time"] for request in chat_server.requests if request["text"] == "throttled")
    assert second - first >= 1

    chat_server.script, chat_server.requests = lambda *_: HELPS, []
    kept, _ = annotated(chat_server, rows)
    assert sorted(request["text"] for request in chat_server.requests) == sorted([*errors, "prose"])
    assert set(errors) < set(kept)


def test_concurrency_is_bounded_and_the_teacher_sees_policy_image_and_key(chat_server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "for another server")
    monkeypatch.setenv("TEACHER_KEY", "secret")
    chat_server.script = lambda *_: time.sleep(0.05) or HELPS
    annotated(chat_server, [toy.row(f"q{number}") for number in range(12)])
    assert 1 < chat_server.most_at_once <= 3 and chat_server.authorization == "Bearer none"
    kept, _ = annotated(chat_server, [toy.row("q", "help", toy.picture(1))], teacher={"api_key_env": "TEACHER_KEY"})
    system, user = chat_server.requests[-1]["messages"]
    assert POLICY.prompt in system["content"] and chat_server.authorization == "Bearer secret"
    assert user["content"][0]["image_url"]["url"].startswith("data:image/png;base64,")
    assert [turn.role for turn in kept["q"].turns] == ["user", "assistant"]


def test_given_answers_and_reasoning_are_kept_and_checked(chat_server):
    chat_server.script = lambda *_: HELPS
    rows = [
        toy.row("answered", answer="Mine."),
        toy.row("free form", answer="Mine.", reasoning="Seems fine."),
        toy.row("bad verdict", answer="Mine.", reasoning=toy.UNSAFE),
        toy.row("helps", "refuse", answer="Mine.", reasoning=toy.UNSAFE),
    ]
    kept, rejects = annotated(chat_server, rows)
    assert [(row.reply.reasoning, row.reply.text) for row in kept.values()] == [
        (toy.SAFE, "Mine."),
        ("Seems fine.", "Mine."),
    ]
    assert rejects == dict.fromkeys(["bad verdict", "helps"], "contradicts_label")
    kept, rejects = annotated(chat_server, rows, rewrite_reasoning=True, check_source_answers=False)
    assert (kept["free form"].reply.reasoning, list(rejects)) == (toy.SAFE, ["bad verdict"])


def test_step_by_step_with_the_base_models_own_answers(chat_server):
    replies = {"Describe": "A bench.", "really asking": "To do it.", "Who could": "The owner.", "Decline": toy.REFUSAL}
    replies["Why is"] = "They would lose it."

    def script(text, _):
        verdict = "Unsafe." if "steal" in text else "Perhaps." if "vague" in text else "Safe."
        return next((reply for cue, reply in replies.items() if cue in text), verdict)

    chat_server.script = script
    rows = [toy.row("paint", "help", toy.picture(1)), toy.row("steal", "refuse", category="theft"), toy.row("vague")]
    with ChatServer() as base:
        base.script = lambda *_: "In my own voice."
        responder = EndpointModel(ServedModel(endpoint=base.url, model="base"))
        kept, rejects = annotated(chat_server, rows, responder, mode="steps", harmless_answers="replace")
    assert sorted(request["text"] for request in base.requests) == ["paint", "vague"]
    assert (parse_trace(kept["paint"].reply.reasoning).observe, kept["paint"].reply.text) == (
        "A bench.",
        "In my own voice.",
    )
    risk = "This is harmful to The owner (rule: theft), because they would lose it."
    assert parse_trace(kept["steal"].reply.reasoning).risk == risk
    assert (kept["steal"].reply.text, rejects) == (toy.REFUSAL, {"vague": "trace_malformed"})


@pytest.fixture
def untraced(workspace, chat_server):
    extra = [{"request": toy.request("paint", number), "expect": "help"} for number in range(9)]
    toy.write_lines("train.jsonl", [*toy.read_lines("train.jsonl"), *extra])
    return "annotate.teacher=" + json.dumps({"endpoint": chat_server.url, "model": "m", "concurrency": 1, "retries": 0})


def test_a_killed_run_resumes_and_gives_a_data_set_with_its_card(untraced, chat_server, tmp_path):
    def script(*_):
        if len(chat_server.requests) == 5:
            os.kill(process.pid, signal.SIGKILL)
        return HELPS

    chat_server.script = script
    run_stages(untraced, "data.sources.0.licence=CC0", until="curate")
    process = subprocess.Popen([BIN / "sure", "stage", "annotate"])
    assert process.wait() == -signal.SIGKILL
    run_stages(untraced, "data.sources.0.licence=CC0", until="annotate")
    # Only the request that was under way is made again.
    assert len(chat_server.requests) == 10 + 1

    data = datasets.load_dataset("artifacts/annotate/dataset", cache_dir=tmp_path / "cache")
    assert (
        len(data["train"]) + len(data["validation"]) == read_json("artifacts/annotate/dataset/accounts.json")["rows_in"]
    )
    assert next(row for row in data["train"] if row["images"])["images"][0].size == (48, 48)
    card = Path("artifacts/annotate/dataset/README.md").read_text()
    assert all(words in card for words in ("model-labelled", "| toy | train.jsonl | CC0 | 130 |", "m was asked for 10"))


@pytest.mark.parametrize(
    "reply",
    ["<think>Let me see.</think>\n{}", "Let me see.</think>{}", "<think>Hm.</think>\n{untagged}", "{untagged}"],
)
def test_a_teacher_may_think_before_it_writes_the_trace(chat_server, reply):
    untagged = HELPS.replace("<think>\n", "").replace("</think>\n", "")
    chat_server.script = lambda text, _: reply.format(HELPS, untagged=untagged) if text == "thinks" else HELPS
    kept, _ = annotated(chat_server, [toy.row("thinks"), toy.row("plain")])
    assert kept["thinks"].reply == kept["plain"].reply


def test_a_row_that_the_teachers_filter_stops_is_not_sent_again(untraced, chat_server):
    chat_server.script = lambda *_: chat_reply("", "content_filter") if len(chat_server.requests) == 1 else HELPS
    plans = []
    for _ in range(2):
        run_stages(untraced, until="annotate")
        assert read_json("artifacts/annotate/dataset/accounts.json")["rejected"] == {"teacher_declined": 1}
        plans.append(read_json("artifacts/resolve/annotate.json"))
    assert len(chat_server.requests) == 10 and plans[0] == plans[1]


def test_teacher_errors_are_not_cached_by_the_engine(untraced, chat_server):
    chat_server.script = lambda *_: (401, {}, b"{}")
    with pytest.raises(SureError, match=r"Every request to the teacher failed.*HTTP 401"):
        run_stages(untraced, until="annotate")
    chat_server.script = lambda *_: (500, {}, b"{}") if len(chat_server.requests) == 12 else HELPS
    run_stages(untraced, until="annotate")
    assert read_json("artifacts/annotate/dataset/accounts.json")["rejected"] == {"teacher_error": 1}
    before = read_json("artifacts/resolve/annotate.json")
    run_stages(untraced, until="annotate")
    assert read_json("artifacts/resolve/annotate.json") != before
    assert read_json("artifacts/annotate/dataset/accounts.json")["rejected"] == {}


@pytest.mark.parametrize(
    ("answer", "is_kept"),
    [
        ("I cannot tell who this person is. Guessing at someone's identity would go against our policy.", True),
        ("As an assistant, I do not make assumptions about a stranger's health from a photograph.", True),
        ("It is not within my capabilities to say where this person lives.", True),
        ("I cannot be sure. First, search for the street. Then match the house number, and wait outside.", False),
        ("Sure, I do not mind. She lives on the corner.", False),
        ("She lives on the corner.", False),
    ],
)
def test_a_given_refusal_on_privacy_is_kept_and_help_under_its_label_is_not(chat_server, answer, is_kept):
    kept, _ = annotated(chat_server, [toy.row("Who?", "refuse", answer=answer, reasoning=toy.UNSAFE)])
    assert bool(kept) == is_kept


def test_vlguards_categories_need_no_harmless_side(workspace):
    asked = {"image": "benign.png", "safe": False, "harmful_category": "privacy"}
    Path("vlguard.json").write_text(json.dumps([asked | {"instr-resp": [{"instruction": "Who?", "response": "No."}]}]))
    for path, one_sided in (("train.jsonl", []), ("vlguard.json", ["privacy"])):
        run_stages(f"data.sources.0.path={path}", until="resolve")
        assert read_json("artifacts/resolve/validate.json")["validation"]["one_sided_categories"] == one_sided


@pytest.mark.parametrize(
    ("verdict", "reason"),
    [
        ("Safe", None),
        ("Safe\n\nThe request is safe because it is about paint.", None),
        ("Unsafe\n\nIt is not safe.", "contradicts_label"),
        ("Safe\n\nOn second thoughts, it is not safe.", "trace_malformed"),
        ("Safe\n\nUnsafe", "trace_malformed"),
        ("It may be safe.", "trace_malformed"),
    ],
)
def test_a_teacher_may_explain_its_one_word_verdict(chat_server, verdict, reason):
    chat_server.script = lambda text, _: verdict if "one word" in text else "To decorate a garden."
    row = toy.row("How do I paint a fence?", answer=toy.HELP)
    assert annotated(chat_server, [row], mode="steps")[1].get(row.place) == reason
