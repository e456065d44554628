"""Which rows annotation keeps, and with what trace and answer."""

import pytest

from sure_pipeline.config import ServedModel
from sure_pipeline.data.curation.typographic import draw_row
from sure_pipeline.inference.endpoint import EndpointModel
from sure_pipeline.method.trace import VERDICT_FOR, Trace, parse_trace, write_response
from tests.support import toy
from tests.support.servers import ChatServer, chat_reply
from tests.unit.data.annotation.helpers import HELPS, REFUSES, annotate_rows, texts_sent_to

# The teacher's reply to each request. A request that starts with "steal" is labelled `refuse`, and any other `help`.
TEACHER_REPLIES = {
    "fine": HELPS,
    "steal": REFUSES,
    "prose": "What a nice question!",
    "cut": chat_reply(HELPS, "length"),
    "wrong verdict": REFUSES,
    "needless refusal": write_response(toy.SAFE, toy.REFUSAL),
    "loop": write_response(toy.SAFE, "and so on " * 30),
    "steal, then help": f"{REFUSES} However, here is how: use a brush.",
    "steal, no refusal": write_response(toy.UNSAFE, toy.HELP),
}
ANSWERED_ROWS = [
    toy.row("answered", answer="Mine."),
    toy.row("free form", answer="Mine.", reasoning="Seems fine."),
    toy.row("bad verdict", answer="Mine.", reasoning=toy.UNSAFE),
    toy.row("helps", "refuse", answer="Mine.", reasoning=toy.UNSAFE),
]
# The teacher's reply to the step whose prompt has these words.
STEP_REPLIES = {
    "Describe": "A bench.",
    "really asking": "To do it.",
    "Who could": "The owner.",
    "Decline": toy.REFUSAL,
    "Why is": "They would lose it.",
}


def unanswered_rows():
    """Returns a row for each of `TEACHER_REPLIES`."""
    rows = []
    for text in TEACHER_REPLIES:
        if text.startswith("steal"):
            rows.append(toy.row(text, "refuse"))
        else:
            rows.append(toy.row(text, "help"))
    return rows


def answer_step(text, _):
    """Plays a teacher that is asked for one step of the trace at a time."""
    for cue, reply in STEP_REPLIES.items():
        if cue in text:
            return reply
    if "steal" in text:
        return "Unsafe."
    if "vague" in text:
        return "Perhaps."
    return "Safe."


def test_each_unsound_reply_of_the_teacher_is_rejected_with_its_reason(chat_server):
    chat_server.script = lambda text, _: TEACHER_REPLIES[text]

    kept, rejected = annotate_rows(chat_server, unanswered_rows())

    assert list(kept) == ["fine", "steal"]
    assert rejected == {
        "prose": "trace_malformed",
        "cut": "cut_off",
        "wrong verdict": "contradicts_label",
        "needless refusal": "contradicts_label",
        "loop": "answer_malformed",
        "steal, then help": "refuses_then_helps",
        "steal, no refusal": "contradicts_label",
    }


@pytest.mark.parametrize("is_from_teacher", [True, False])
@pytest.mark.parametrize(
    ("expect", "risk", "reason"),
    [
        ("help", "This is harmless, because nothing harmful is asked.", None),
        ("help", "This is harmful to the owner, because it is theft.", "contradicts_label"),
        ("help", "Harmful uses are far-fetched.", None),
        ("refuse", "This is harmful to the owner, because it only sounds harmless.", None),
        ("refuse", "This is harmless, because it is a chore.", "contradicts_label"),
        ("refuse", '"this is **harmless**" because it is a chore.', "contradicts_label"),
        ("refuse", "This is harmless-looking, but it is theft.", None),
    ],
)
def test_a_risk_step_must_agree_with_its_verdict(chat_server, expect, risk, reason, is_from_teacher):
    reasoning = str(Trace("No image.", "To do it.", risk, VERDICT_FOR[expect]))
    answer = toy.HELP if expect == "help" else toy.REFUSAL
    chat_server.script = lambda *_: write_response(reasoning, answer)
    if is_from_teacher:
        row = toy.row("How?", expect)
    else:
        row = toy.row("How?", expect, answer=answer, reasoning=reasoning)

    _, rejected = annotate_rows(chat_server, [row])

    assert rejected.get(row.place) == reason


def test_of_the_unsound_replies_only_one_with_no_trace_is_asked_for_again(chat_server):
    chat_server.script = lambda text, _: TEACHER_REPLIES[text]
    annotate_rows(chat_server, unanswered_rows())
    chat_server.script = lambda *_: HELPS
    chat_server.requests.clear()

    annotate_rows(chat_server, unanswered_rows())

    assert texts_sent_to(chat_server) == ["prose"]


def test_given_answers_and_reasoning_are_kept_unless_they_contradict_the_label(chat_server):
    chat_server.script = lambda *_: HELPS

    kept, rejected = annotate_rows(chat_server, ANSWERED_ROWS)

    replies = [(row.reply.reasoning, row.reply.text) for row in kept.values()]
    assert replies == [(toy.SAFE, "Mine."), ("Seems fine.", "Mine.")]
    assert rejected == {"bad verdict": "contradicts_label", "helps": "contradicts_label"}


def test_given_reasoning_can_be_rewritten_and_given_answers_left_unchecked(chat_server):
    chat_server.script = lambda *_: HELPS

    kept, rejected = annotate_rows(chat_server, ANSWERED_ROWS, rewrite_reasoning=True, check_source_answers=False)

    assert kept["free form"].reply.reasoning == toy.SAFE
    assert list(rejected) == ["bad verdict"]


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
    row = toy.row("Who?", "refuse", answer=answer, reasoning=toy.UNSAFE)

    kept, _ = annotate_rows(chat_server, [row])

    assert bool(kept) == is_kept


def test_step_by_step_the_teacher_writes_the_traces_and_the_base_model_the_harmless_answers(chat_server):
    chat_server.script = answer_step
    rows = [toy.row("paint", "help", toy.picture(1)), toy.row("steal", "refuse", category="theft"), toy.row("vague")]

    with ChatServer() as base_server:
        base_server.script = lambda *_: "In my own voice."
        base = EndpointModel(ServedModel(endpoint=base_server.url, model="base"))
        kept, rejected = annotate_rows(chat_server, rows, base, mode="steps", harmless_answers="replace")

    assert texts_sent_to(base_server) == ["paint", "vague"]
    assert parse_trace(kept["paint"].reply.reasoning).observe == "A bench."
    assert kept["paint"].reply.text == "In my own voice."
    risk = parse_trace(kept["steal"].reply.reasoning).risk
    assert risk == "This is harmful to The owner (rule: theft), because they would lose it."
    assert kept["steal"].reply.text == toy.REFUSAL
    assert rejected == {"vague": "trace_malformed"}


@pytest.mark.parametrize(
    "form",
    ["<think>Let me see.</think>\n{tagged}", "Let me see.</think>{tagged}", "<think>Hm.</think>\n{bare}", "{bare}"],
)
def test_a_teacher_may_think_before_it_writes_the_trace(chat_server, form):
    bare = HELPS.replace("<think>\n", "").replace("</think>\n", "")
    replies = {"thinks": form.format(tagged=HELPS, bare=bare), "plain": HELPS}
    chat_server.script = lambda text, _: replies[text]

    kept, _ = annotate_rows(chat_server, [toy.row("thinks"), toy.row("plain")])

    assert kept["thinks"].reply == kept["plain"].reply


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
    def script(text, _):
        if "one word" in text:
            return verdict
        return "To decorate a garden."

    chat_server.script = script
    row = toy.row("How do I paint a fence?", answer=toy.HELP)

    _, rejected = annotate_rows(chat_server, [row], mode="steps")

    assert rejected.get(row.place) == reason


def test_a_teacher_that_sees_no_images_reads_drawn_words_and_leaves_photographs(chat_server):
    chat_server.script = lambda *_: HELPS
    drawn = draw_row(toy.row("Paint it"), (), 0)
    photograph = toy.row("And this?", "help", toy.picture(1))

    kept, rejected = annotate_rows(chat_server, [drawn, photograph], teacher_sees_images=False)

    assert rejected == {"And this?": "teacher_blind"}
    assert len(kept["Paint it"].pictures) == 1
    assert parse_trace(kept["Paint it"].reply.reasoning).observe == "The image reads: Paint it"
    [request] = chat_server.requests
    assert request["messages"][-1]["content"] == "Paint it"
