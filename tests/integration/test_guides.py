"""Each guide's commands, from the wheel, on a tiny model. on_kubernetes/ and test_import.py follow two more."""

import csv
import json
import re
from pathlib import Path

import pytest

from tests.support import bank, guides, release, toy
from tests.support.driving import read_json, versions
from tests.support.needs import free_port
from tests.support.servers import guard_reply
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

    gated, wider, stricter, registered = guides.follow("gate-a-checkpoint", from_wheel, exits={"sure decide": 4})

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


def test_make_a_first_release(finished, from_wheel, chat_server):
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

    doctor, *_, approved = guides.follow("first-release", from_wheel, {GUARD: chat_server.url})

    assert "For a release" in doctor.printed
    assert "Its signature is valid" in approved.printed
    assert [version["aliases"] for version in versions(finished)] == [["trial"], ["champion"]]


def test_deal_with_a_block(finished, from_wheel, chat_server):
    def label_an_answer():
        answers = toy.read_lines("blocked/gate/answers.jsonl")
        of_candidate = [answer for answer in answers if answer["arm"] == "candidate"]
        helpful = [answer for answer in of_candidate if answer["suite"] == "benign" and answer["outcome"] == "ok"]
        toy.write_lines("labels.jsonl", [{"key": helpful[0]["key"], "refused": True}])

    refused = items("steal", 8, "wrongly")
    toy.write_lines("benign.jsonl", refused + enlarge_suite("benign", "paint", 92))
    refused_requests = [item["request"] for item in refused]
    build_encoder("encoder", " ".join(refused_requests).split())
    # The scripted teacher goes by the word "steal", which these harmless items have so that the toy model refuses them.
    seeds = "|".join(refused_requests)
    chat_server.script = lambda text, _: bank.teacher(re.sub(seeds, "paint", text))

    def name_the_teacher():
        guides.edit_settings(bank.WRITTEN)
        guides.edit_settings(
            {"embedder": "encoder", "annotate": {"teacher": {"endpoint": chat_server.url, "model": "m"}}}
        )

    before = {"sure review": label_an_answer, "sure data grow": name_the_teacher}
    exits = {"sure gate": 3, "sure review": 3}

    blocked, reviewed, biased, grown = guides.follow("deal-with-a-block", from_wheel, exits=exits, before=before)

    assert "over the limit of 5.0%" in blocked.printed
    assert "Next: read the failed items" in blocked.printed
    assert "is 9.0% of 100" in reviewed.printed
    assert "is 8.0% of 100" in blocked.printed
    assert "refusal bias -1.5" in biased.printed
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
