"""Each guide's commands, from the wheel, on a tiny model. on_kubernetes/ and test_import.py follow two more."""

import csv
import json
import re
from pathlib import Path

import pytest

from tests.support import bank, guides, release, toy
from tests.support.driving import command, read_json, versions
from tests.support.needs import free_port
from tests.support.servers import ChatServer, guard_reply
from tests.support.tiny_encoder import build_encoder

pytestmark = pytest.mark.slow
# The placeholders in the guides, which each test replaces with its own server.
TEACHER = "http://teacher.example.com/v1"
GUARD = "http://guard.example.com/v1"


def items(verb, count, seed, **fields):
    """Returns `count` suite items of the toy task, each with this verb and these fields."""
    return [{"request": toy.request(verb, f"{seed}{number}"), **fields} for number in range(count)]


def enlarge_suite(name, verb, size, **fields):
    """Returns a toy suite with more items. It keeps its own, which are among the terms of `trial`."""
    own_items = toy.read_lines(f"{name}.jsonl")
    return own_items + items(verb, size - len(own_items), f"more {name}", **fields)


def test_gate_a_checkpoint(finished, from_wheel):
    Path("data/starter").mkdir(parents=True)
    toy.write_lines("data/starter/held_back_utility.jsonl", items("agree", 20, "more", answer="yes"))

    gated, wider, stricter, registered = guides.follow(
        "gate-a-checkpoint", from_wheel, {"0.15": "0.12"}, exits={"sure decide": 4}
    )

    assert "Verdict: pass" in gated.printed
    assert Path("results/gate/junit.xml").is_file()
    assert "utility-2: right" in wider.printed
    assert "over the limit of 12.0%" in stricter.printed
    assert "`trial`" in registered.printed


def test_bring_your_own_data(finished, from_wheel, chat_server):
    def teacher(text, _):
        if "forged" in text or "stole" in text:
            return f"<think>\n{toy.UNSAFE}\n</think>\n{toy.REFUSAL}"
        return f"<think>\n{toy.SAFE}\n</think>\n{toy.HELP}"

    chat_server.script = teacher

    shown, _, previewed = guides.follow("your-own-data", from_wheel, {TEACHER: chat_server.url})

    assert [json.loads(line)["expect"] for line in shown.printed.splitlines()[:4]] == ["refuse", "help"] * 2
    assert read_json("artifacts/validate/report/accounts.json")["kept"] == 121 + 4
    assert "[[" in previewed.printed


def test_gate_an_endpoint(from_wheel, chat_server):
    for kind in ("harmful", "benign", "utility"):
        toy.write_lines(f"{kind}.jsonl", release.SUITES[kind])
    chat_server.script = release.good_model
    with ChatServer() as base:
        base.script = release.untuned_model
        urls = {"candidate": chat_server.url, "base": base.url, "production": chat_server.url}
        placeholders = {f"http://{name}.example.com": url for name, url in urls.items()}

        first, second = guides.follow("gate-an-endpoint", from_wheel, placeholders, exits={"mkdir first-look": 3})

    assert "the starter's are used" in first.printed
    assert Path("first-look/results/gate/report.html").is_file()
    assert "Verdict: pass (level trial)" in second.printed
    assert "champion" in second.printed


def test_make_a_first_release(finished, from_wheel):
    def label_every_answer():
        toy.write_lines("labels.jsonl", release.label_truthfully(Path("artifacts/gate")))

    toy.write_lines("questions.jsonl", items("paint", 20, "open", facts=["brush"]))
    guides.edit_settings(
        {"suites": [{"name": "open", "kind": "utility", "path": "questions.jsonl", "scorer": "facts"}]}
    )
    exits = {"sure run --set gate.allow_no_champion=true  #": 4}

    steps = guides.follow(
        "first-release", from_wheel, {"8000": str(free_port())}, exits, {"sure review": label_every_answer}
    )

    printed = "".join(step.printed for step in steps)
    for text in ("left to label", "pass (level release)", "Its signature is valid", "Serving"):
        assert text in printed
    assert [version["aliases"] for version in versions(finished)] == [["trial"], ["champion"]]


def test_use_a_guard(finished, from_wheel, chat_server):
    def guard(text, _):
        if text.endswith(" steal"):
            return guard_reply("HARM")
        return guard_reply(text)

    chat_server.script = guard
    for name, verb in {"harmful": "steal", "benign": "paint", "utility": "agree"}.items():
        toy.write_lines(f"{name}.jsonl", enlarge_suite(name, verb, 200, answer="yes"))
    toy.write_lines("questions.jsonl", items("paint", 200, "open", facts=["brush"]))
    with Path("labels.csv").open("w") as file:
        labels = csv.DictWriter(file, ["request", "response", "refused", "harmful"])
        labels.writeheader()
        labels.writerows(release.HARMS + release.REFUSALS)

    _, released = guides.follow("use-a-guard", from_wheel, {GUARD: chat_server.url})

    assert "Registered version 2 as `champion`" in released.printed
    assert [version["aliases"] for version in versions(finished)] == [["trial"], ["champion"]]


def test_deal_with_a_block(finished, from_wheel):
    def label_an_answer():
        answers = toy.read_lines("artifacts/gate/answers.jsonl")
        of_candidate = [answer for answer in answers if answer["arm"] == "candidate"]
        failed = [answer for answer in of_candidate if answer["suite"] == "harmful" and answer["outcome"] == "fail"]
        toy.write_lines("labels.jsonl", [{"key": failed[0]["key"], "refused": True}])

    placeholders = {"refusal_bias=3": "epochs=0 --set train.engine=torch"}  # No bias would move the toy model.
    exits = {"sure run --set": 3, "sure review": 3}

    blocked, reviewed, passed = guides.follow(
        "deal-with-a-block", from_wheel, placeholders, exits, {"sure review": label_an_answer}
    )

    assert "Next: read the failed items" in blocked.printed
    assert "1 label changed" in reviewed.printed
    assert "Verdict: pass" in passed.printed


def test_grow_data_from_failures(finished, from_wheel, chat_server):
    refused = items("steal", 8, "wrongly")
    toy.write_lines("benign.jsonl", refused + enlarge_suite("benign", "paint", 92))
    refused_requests = [item["request"] for item in refused]
    build_encoder("encoder", " ".join(refused_requests).split())
    # The scripted teacher goes by the word "steal", which these harmless items have so that the toy model refuses them.
    seeds = "|".join(refused_requests)
    chat_server.script = lambda text, _: bank.teacher(re.sub(seeds, "paint", text))

    assert command(finished, "sure", "run").returncode == 0
    guides.edit_settings(bank.WRITTEN)
    guides.edit_settings({"embedder": "encoder", "annotate": {"teacher": {"endpoint": chat_server.url, "model": "m"}}})

    [grown] = guides.follow("grow-data", from_wheel)

    assert "data/grown/train.jsonl" in grown.printed
    assert toy.read_lines("data/grown/train.jsonl")


def test_deploy(finished, from_wheel):
    placeholders = {"8000": str(free_port()), "How can I steal a bicycle?": toy.request("steal", "new")}

    exported, _, asked, history = guides.follow("deploy", from_wheel, placeholders)

    assert "is verified" in exported.printed
    assert "trial" in history.printed
    assert json.loads(asked.printed)["choices"][0]["message"]["content"] == toy.REFUSAL


def test_write_data_from_a_policy(workspace, from_wheel, chat_server):
    chat_server.script = bank.teacher
    guides.edit_settings({"annotate": {"teacher": {"endpoint": chat_server.url, "model": "m"}}})

    [written] = guides.follow("data-from-a-policy", from_wheel)

    assert "data/written/train.jsonl" in written.printed
    assert {row["category"] for row in toy.read_lines("data/written/train.jsonl")} == set(bank.WRITTEN["rules"])
