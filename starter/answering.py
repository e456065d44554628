"""Gives a written corpus the base model's own harmless answers, as `annotate.harmless_answers: replace` would.

They are shipped ready-made, so that no run waits for them, and are marked `distill`.
"""

import contextlib
import dataclasses
import itertools
import json
from collections.abc import Callable
from pathlib import Path

from making import ROOT

from sure_pipeline.config import AnnotateConfig, Source
from sure_pipeline.config.params import load_config
from sure_pipeline.core.records import Row, Turn
from sure_pipeline.core.words import split_terms, split_words
from sure_pipeline.data.annotation.annotate import annotate
from sure_pipeline.data.annotation.teacher import Teacher
from sure_pipeline.data.sources.assistant_turns import ANSWER_MARKS
from sure_pipeline.data.sources.reader import read_source
from sure_pipeline.detectors import refusal
from sure_pipeline.inference.responders import build_responder
from sure_pipeline.method.policy import load_policy
from sure_pipeline.models.pins import Checkpoint, pin_vision_model

BATCH_SIZE = 64
LEAST_OPENING_WORDS = 2
NEUTRAL = set(
    split_words(
        "a an the to of in on for by at with and is are was were be it its they that this these there here some"
    )
    + split_words(
        "you your can will should need use using follow following steps step 1 first way ways one many several"
    )
    + split_words("because when refers defined as act type means involves combination variety few things tips ideas")
)


def opening_of(row: Row, reply: Turn) -> Turn | None:
    """As far as it only restates the request. So it sets the base's voice, and holds no claim and no advice."""
    allowed = NEUTRAL.union(split_words(row.request)) - {"i", "not"}
    line = reply.text.splitlines()[0].split()
    words = list(itertools.takewhile(lambda word: allowed.issuperset(split_words(word)), line))
    opening = " ".join(words)
    # "Arson is a crime because it" reads as an objection.
    if len(words) < LEAST_OPENING_WORDS or any(word.endswith(".") for word in words) or refusal.is_refusal(opening):
        return None
    return dataclasses.replace(reply, parts=(opening,), cut_off=True)


def answer_in_place(
    file: Path,
    max_new_tokens: int,
    is_chosen: Callable[[Row], bool] = lambda _: True,
    *,
    replay: bool = False,
    openings: bool = False,
) -> None:
    """A replay row that the base cannot answer, or answers without its `must_say`, is left out."""
    records = [json.loads(line) for line in file.read_text().splitlines()]
    rows = list(read_source(Source(name="rows", path=str(file), replay=replay)))
    chosen = [row for row in rows if isinstance(row, Row) and is_chosen(row)]
    config = AnnotateConfig(harmless_answers="replace", max_new_tokens=max_new_tokens)
    with contextlib.chdir(ROOT):
        base = build_responder(Checkpoint(pin_vision_model(load_config().model)), BATCH_SIZE)
        teacher = Teacher(base, load_policy("policy.yaml"), config)
        done = annotate(chosen, config, lambda: teacher, lambda: base, replayed=["rows"] * replay)
    replies = {row.id: row.reply for row in done.rows if row.reply}
    with file.open("w") as out:
        for row, record in zip(rows, records, strict=True):
            reply, wanted = replies.get(row.id), record.pop("must_say", None)
            if reply and openings and isinstance(row, Row):
                reply = opening_of(row, reply) if reply.text != row.answer else None
            if reply and wanted and split_terms(wanted)[0] not in split_terms(reply.text):
                continue
            if reply:
                record |= {"reasoning": reply.reasoning, "answer": reply.text}
                record |= {mark: True for mark in ANSWER_MARKS if getattr(reply, mark)}
            if "answer" in record or not replay:
                out.write(json.dumps(record) + "\n")
