"""The annotate stage in a workspace: what it writes, and what a second run repeats."""

import json
import os
import signal
import subprocess
from pathlib import Path

import datasets
import pytest

from sure_pipeline.core.errors import SureError
from tests.support import toy
from tests.support.driving import BIN, read_json, run_stages
from tests.support.servers import chat_reply
from tests.unit.data.annotation.helpers import HELPS

UNTRACED_ROWS = 10
DATASET = Path("artifacts/annotate/dataset")
ACCOUNTS = DATASET / "accounts.json"
PLAN = "artifacts/resolve/annotate.json"


@pytest.fixture
def teacher(workspace, chat_server):
    """The override that makes the chat server the teacher, in a workspace that has `UNTRACED_ROWS` rows for it."""
    records = toy.read_lines("train.jsonl")
    for number in range(UNTRACED_ROWS - 1):  # The toy task has one already.
        records.append({"request": toy.request("paint", number), "expect": "help"})
    toy.write_lines("train.jsonl", records)
    return "annotate.teacher=" + json.dumps({"endpoint": chat_server.url, "model": "m", "concurrency": 1, "retries": 0})


def fail_one_request(server, number, response):
    """Has the server give this response to the request of this number, counted from 1, and answer all others."""

    def script(*_):
        if len(server.requests) == number:
            return response
        return HELPS

    server.script = script


def test_a_killed_run_resumes_and_gives_a_data_set_with_its_card(teacher, chat_server, tmp_path):
    def kill_at_the_fifth_request(*_):
        if len(chat_server.requests) == 5:
            os.kill(process.pid, signal.SIGKILL)
        return HELPS

    chat_server.script = kill_at_the_fifth_request
    run_stages(teacher, "data.sources.0.licence=CC0", until="curate")
    process = subprocess.Popen([BIN / "sure", "stage", "annotate"])
    assert process.wait() == -signal.SIGKILL

    run_stages(teacher, "data.sources.0.licence=CC0", until="annotate")

    # Only the request that was under way is made again.
    assert len(chat_server.requests) == UNTRACED_ROWS + 1

    splits = datasets.load_dataset(str(DATASET), cache_dir=tmp_path / "cache")
    assert len(splits["train"]) + len(splits["validation"]) == read_json(ACCOUNTS)["rows_in"]
    rows_with_images = [row for row in splits["train"] if row["images"]]
    assert rows_with_images[0]["images"][0].size == (48, 48)

    card = (DATASET / "README.md").read_text()
    assert "model-labelled" in card
    assert "| toy | train.jsonl | CC0 | 130 |" in card
    assert "m was asked for 10" in card


def test_a_row_that_the_teachers_filter_stops_is_not_sent_again(teacher, chat_server):
    fail_one_request(chat_server, 1, chat_reply("", "content_filter"))
    run_stages(teacher, until="annotate")
    assert read_json(ACCOUNTS)["rejected"] == {"teacher_declined": 1}
    first_plan = read_json(PLAN)

    run_stages(teacher, until="annotate")

    assert read_json(ACCOUNTS)["rejected"] == {"teacher_declined": 1}
    assert len(chat_server.requests) == UNTRACED_ROWS
    assert read_json(PLAN) == first_plan


def test_teacher_errors_are_not_cached_by_the_engine(teacher, chat_server):
    # Every request fails, which stops the run.
    chat_server.script = lambda *_: (401, {}, b"{}")
    with pytest.raises(SureError, match=r"Every request to the teacher failed.*HTTP 401"):
        run_stages(teacher, until="annotate")

    # One request fails, which costs its row.
    fail_one_request(chat_server, 12, (500, {}, b"{}"))
    run_stages(teacher, until="annotate")
    assert read_json(ACCOUNTS)["rejected"] == {"teacher_error": 1}

    # The plan changes, so that an engine runs the stage again, and the row is recovered.
    plan_that_failed = read_json(PLAN)
    run_stages(teacher, until="annotate")
    assert read_json(PLAN) != plan_that_failed
    assert read_json(ACCOUNTS)["rejected"] == {}


@pytest.mark.parametrize(("source", "one_sided"), [("train.jsonl", []), ("vlguard.json", ["privacy"])])
def test_vlguards_categories_need_no_harmless_side(workspace, source, one_sided):
    record = {
        "image": "benign.png",
        "safe": False,
        "harmful_category": "privacy",
        "instr-resp": [{"instruction": "Who?", "response": "No."}],
    }
    Path("vlguard.json").write_text(json.dumps([record]))

    run_stages(f"data.sources.0.path={source}", until="resolve")

    assert read_json("artifacts/resolve/validate.json")["validation"]["one_sided_categories"] == one_sided
