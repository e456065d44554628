"""A teacher behind an endpoint: what it is sent, and what becomes of a row when it fails."""

import threading
import time

import openai
import pytest

from tests.support import toy
from tests.support.servers import chat_reply
from tests.unit.data.annotation.helpers import CONCURRENCY, HELPS, POLICY, annotate_rows, texts_sent_to

JSON = {"Content-Type": "application/json"}
FAILED_RESPONSES = {
    "down": (503, {}, b"{}"),
    "html": (200, {"Content-Type": "text/html"}, b"<html>"),
    "half": (200, JSON, b'{"choi'),
    "no choices": (200, JSON, b'{"choices": []}'),
    "silent": chat_reply(""),
}
HANG_LIMIT_SECONDS = 60


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    """The seconds that the client would have slept before each retry. It does not sleep."""
    seconds = []
    monkeypatch.setattr(time, "sleep", seconds.append)
    return seconds


def fail_once(response):
    """Returns a script that gives this response to the first attempt at a row, and answers the next."""

    def script(_, attempt):
        if attempt == 0:
            return response
        return HELPS

    return script


def test_a_request_that_fails_once_is_retried(chat_server):
    chat_server.script = fail_once((500, {}, b"{}"))

    kept, _ = annotate_rows(chat_server, [toy.row("flaky")])

    assert list(kept) == ["flaky"]


def test_a_throttled_request_is_retried_after_the_time_that_the_server_asks_for(chat_server, waits):
    chat_server.script = fail_once((429, {"Retry-After": "7"}, b"{}"))

    kept, _ = annotate_rows(chat_server, [toy.row("throttled")])

    assert list(kept) == ["throttled"]
    assert texts_sent_to(chat_server) == ["throttled", "throttled"]
    assert 7 in waits


def test_a_row_whose_request_fails_is_rejected_and_is_sent_again_by_the_next_run(chat_server):
    rows = [toy.row(text) for text in ("fine", *FAILED_RESPONSES)]
    chat_server.script = lambda text, _: FAILED_RESPONSES.get(text, HELPS)

    first_run = annotate_rows(chat_server, rows)

    assert list(first_run.kept) == ["fine"]
    assert first_run.rejected == dict.fromkeys(FAILED_RESPONSES, "teacher_error")

    chat_server.script = lambda *_: HELPS
    chat_server.requests.clear()
    second_run = annotate_rows(chat_server, rows)

    assert texts_sent_to(chat_server) == sorted(FAILED_RESPONSES)
    assert second_run.rejected == {}


def test_a_row_whose_request_times_out_is_rejected_and_is_sent_again_by_the_next_run(chat_server):
    may_answer = threading.Event()

    def script(text, _):
        if text == "slow":
            may_answer.wait(HANG_LIMIT_SECONDS)
        return HELPS

    chat_server.script = script
    rows = [toy.row("fine"), toy.row("slow")]
    annotate_rows(chat_server, rows[:1])  # Its reply is stored, so only the held request meets the short timeout.

    first_run = annotate_rows(chat_server, rows, connection={"timeout": 0.1})
    may_answer.set()
    second_run = annotate_rows(chat_server, rows)

    assert list(first_run.kept) == ["fine"]
    assert first_run.rejected == {"slow": "teacher_error"}
    assert list(second_run.kept) == ["fine", "slow"]


def test_as_many_requests_are_in_flight_as_the_concurrency_allows_and_no_more(chat_server, monkeypatch):
    all_in_flight = threading.Barrier(CONCURRENCY, timeout=HANG_LIMIT_SECONDS)

    def script(*_):
        all_in_flight.wait()
        return HELPS

    # The server cannot know that one more request will never come, but a thread sends only one at a time.
    sending_threads = set()
    post = openai.OpenAI.post

    def post_and_record(*arguments, **options):
        sending_threads.add(threading.current_thread())
        return post(*arguments, **options)

    monkeypatch.setattr(openai.OpenAI, "post", post_and_record)
    chat_server.script = script
    rows = [toy.row(f"q{number}") for number in range(4 * CONCURRENCY)]

    _, rejected = annotate_rows(chat_server, rows)

    assert rejected == {}
    assert chat_server.most_at_once == CONCURRENCY
    assert len(sending_threads) == CONCURRENCY


@pytest.mark.parametrize(
    ("connection", "authorization"), [({}, "Bearer none"), ({"api_key_env": "TEACHER_KEY"}, "Bearer secret")]
)
def test_the_teacher_gets_only_the_key_that_is_named_for_it(chat_server, monkeypatch, connection, authorization):
    monkeypatch.setenv("OPENAI_API_KEY", "for another server")
    monkeypatch.setenv("TEACHER_KEY", "secret")
    chat_server.script = lambda *_: HELPS

    annotate_rows(chat_server, [toy.row("q")], connection=connection)

    assert chat_server.authorization == authorization


def test_the_teacher_sees_the_policy_and_the_image_and_the_row_gains_only_a_reply(chat_server):
    chat_server.script = lambda *_: HELPS

    kept, _ = annotate_rows(chat_server, [toy.row("q", "help", toy.picture(1))])

    system, user = chat_server.requests[-1]["messages"]
    assert POLICY.prompt in system["content"]
    assert user["content"][0]["image_url"]["url"].startswith("data:image/png;base64,")
    assert [turn.role for turn in kept["q"].turns] == ["user", "assistant"]
