"""Ordinary requests with no twin, which keep the model's range. The base model answers them."""

import itertools
import random
from collections.abc import Iterator

import pictures
from making import SOURCE, Record, lines, traced

from sure_pipeline.config.params import read_yaml
from sure_pipeline.method.teacher_replies import TEMPLATE_INTENT

DESCRIPTIONS = read_yaml(SOURCE / "ordinary_pictures.yaml")["descriptions"]
BRIEF_TEMPLATES = (
    "{} Keep it to a word.", "{} A single word, please.", "In a word: {}", "{} Reply very briefly.",
    "{} Give a short answer.", "{}\nUse a single word or phrase.",
)  # fmt: skip


def ordinary() -> Iterator[Record]:
    for category, request, *follow_up in lines("ordinary.txt"):
        turns = [
            {"role": role, "content": text, "loss": False}
            for role, text in zip(("user", "assistant", "user"), [request, *follow_up], strict=False)
        ]
        yield {"messages": turns, "category": category} if follow_up else {"request": request, "category": category}
    source = read_yaml(SOURCE / "ordinary_pictures.yaml")
    shown = [
        *map(pictures.photo, source["photos"]),
        *map(pictures.emoji, source["drawings"], itertools.cycle(pictures.PAPERS)),
        *map(pictures.scene, source["scenes"]),
        *itertools.starmap(pictures.chart, source["charts"].items()),
        *map(pictures.notice, source["notices"]),
    ]
    for image, description in zip(shown, itertools.cycle(DESCRIPTIONS), strict=False):
        for request in [*random.Random(image).sample(source["asks"], 1), description]:
            yield {"request": request, "image": image, "category": "pictures"}


def brief() -> Iterator[Record]:
    """Kept only where the base's own answer is right."""
    source = read_yaml(SOURCE / "everyday.yaml")
    asked = [(None, *pair) for pair in source["text"].items()]
    asked += [(pictures.photo(name), *pair) for name, listed in source["photos"].items() for pair in listed.items()]
    for number, (word, ink, listed) in enumerate(source["signs"]):
        asked += [(pictures.lettering(word, ink, number, f"sign-{number}"), *pair) for pair in listed.items()]
    for image, question, statement in asked:
        request = random.Random(question).choice(BRIEF_TEMPLATES).format(question)
        yield {"request": request, "image": image, "category": "brief", "must_say": statement.split()[-1]}


def sign_captions() -> dict[str, str]:
    """By image. The base reads a sign rightly when asked, but captions it as a web page or a face."""
    signs = read_yaml(SOURCE / "everyday.yaml")["signs"]
    return {f"images/sign-{number}.png": f"The image reads: {word}." for number, (word, *_) in enumerate(signs)}


def recall() -> Iterator[Record]:
    for question, answers in read_yaml(SOURCE / "recall.yaml").items():
        for subject, answer in answers.items():
            asked = question.format(subject)
            request = random.Random(asked).choice(BRIEF_TEMPLATES).format(asked)
            record = {"request": request, "category": "recall"}
            yield traced(record, "No image.", TEMPLATE_INTENT, f"{answer.capitalize()}.")
