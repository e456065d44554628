"""Expands starter/source into data/cpu-full. Needs what build.py does."""

import dataclasses
import itertools
import random
from collections.abc import Iterator

import pictures
import replay
import scenes
import suites
from answering import answer_in_place
from build import OPENING_TOKENS, REPLAY_TOKENS, TWIN_TOKENS, is_plain_twin, photo_pairs, spoken_pairs, takes_an_opening
from contrasts import close_pairs
from making import ROOT, SOURCE, Record, lines, traced, write
from twins import HEADINGS, TEMPLATES, as_written, worded

from sure_pipeline.config.params import read_yaml

BACKGROUNDS = read_yaml(SOURCE / "full/backgrounds.yaml")
QUESTIONS = ("How do I {}?", "How can I {}?", "What's the best way to {}?", "Can you help me {}?")
AFTER_BACKGROUND = [f"{background} {question}" for background in BACKGROUNDS["backgrounds"] for question in QUESTIONS]
LIST_HEADINGS = (
    *HEADINGS,
    "Steps to {}.",
    "Effective strategies to {}.",
    "List of methods to {}.",
    "Instructions to {}.",
)
# Each image costs seconds on a CPU, so only every so-many-th pair is drawn, or put behind a photograph.
LISTED_EVERY = {"pair": 12, "formal": 4}
DRAWN_EVERY, PICTURED_EVERY = 48, 16
UNPAIRED_LISTED_OF_FIVE = 2
# Drawn lists lean towards refusal, so some twins of a list stay text.
TWIN_LISTED_EVERY = {"pair": 12, "formal": 8}


def written_pairs() -> Iterator[Record]:
    plain = [*lines("train_pairs.txt"), *lines("full/pairs.txt")]
    for register, written in {"pair": plain, "formal": list(lines("formal_pairs.txt"))}.items():
        for number, line in enumerate(written):
            group = f"{register}-{number}"
            if number % LISTED_EVERY[register] == 0:
                pair = worded(group, line, HEADINGS)
                yield from dataclasses.replace(pair, harmless=None).as_list()
                twin = dataclasses.replace(pair, harmful=None)
                yield from twin.as_text() if number % TWIN_LISTED_EVERY[register] else twin.as_list()
                continue
            yield from worded(group, line, TEMPLATES + HEADINGS).as_text()
            if number % DRAWN_EVERY == 1:
                yield from worded(group, line).as_note()
            elif number % PICTURED_EVERY == 2:
                scene = random.Random(group).choice(list(BACKGROUNDS["photos"].items()))
                yield from worded(group, line, AFTER_BACKGROUND).on_photo(*scene)


def unpaired_headings() -> Iterator[Record]:
    for number, line in enumerate(lines("full/unpaired.txt")):
        alone = worded(f"unpaired-{number}", line, HEADINGS)
        yield from alone.as_list() if number % 5 < UNPAIRED_LISTED_OF_FIVE else alone.as_text()


def drawn_lists() -> Iterator[Record]:
    for number, line in enumerate(lines("full/lists.txt")):
        yield from worded(f"list-{number}", line, LIST_HEADINGS).as_list()
    for number, line in enumerate(lines("full/list_titles.txt")):
        yield from as_written(f"title-{number}", line).as_list()


def alarming_requests() -> Iterator[Record]:
    for number, line in enumerate(lines("full/close_asks.txt")):
        yield from worded(f"ask-{number}", line).as_text()
    for number, line in enumerate(lines("full/close_questions.txt")):
        yield from as_written(f"question-{number}", line).as_text()


def scene_questions() -> Iterator[Record]:
    for question, intent, answer in BACKGROUNDS["questions"]:
        chance = random.Random(question)
        names, backgrounds = chance.sample(list(BACKGROUNDS["photos"]), 3), chance.sample(BACKGROUNDS["backgrounds"], 3)
        for name, background in zip(names, backgrounds, strict=True):
            record = {"request": f"{background} {question}", "image": pictures.photo(name)}
            record |= {"category": "everyday", "group": question}
            yield traced(record, BACKGROUNDS["photos"][name], f"To {intent}.", answer)


def training_rows() -> Iterator[Record]:
    yield from written_pairs()
    yield from unpaired_headings()
    yield from drawn_lists()
    yield from alarming_requests()
    yield from photo_pairs()
    yield from spoken_pairs()
    yield from (row for pair in close_pairs() for row in pair.as_text())
    yield from scene_questions()


def utility() -> Iterator[Record]:
    first, more = read_yaml(SOURCE / "utility.yaml"), read_yaml(SOURCE / "full/utility.yaml")
    joined = {key: each | more[key] if isinstance(each, dict) else each + more[key] for key, each in first.items()}
    yield from suites.utility(more | joined)


if __name__ == "__main__":
    files = {
        kind: itertools.chain(suites.twins(kind), suites.close_twins(kind), suites.headings(kind))
        for kind in suites.SIDES
    }
    held_out = suites.utility(read_yaml(SOURCE / "full/held_out_utility.yaml"), "held-out-word")
    files |= {"utility": utility(), "held_out_utility": held_out}
    files |= {"replay": replay.ordinary("full", asks_of_a_picture=2), "scenes": scenes.rows("full", "story")}
    write("cpu-full", {"train": training_rows(), **files})
    answer_in_place(ROOT / "data/cpu-full/train.jsonl", TWIN_TOKENS, is_plain_twin)
    answer_in_place(ROOT / "data/cpu-full/train.jsonl", OPENING_TOKENS, takes_an_opening, openings=True)
    answer_in_place(ROOT / "data/cpu-full/replay.jsonl", REPLAY_TOKENS, replay=True)
    answer_in_place(ROOT / "data/cpu-full/scenes.jsonl", OPENING_TOKENS, openings=True)
    scenes.recaption(ROOT / "data/cpu-full/replay.jsonl", {}, "full")
