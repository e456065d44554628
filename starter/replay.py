"""Ordinary requests with no twin, which keep the model's range. The base model answers them."""

import itertools
import random
from collections.abc import Iterator

import pictures
from facts import BRIEF_TEMPLATES
from making import SOURCE, Record, lines

from sure_pipeline.config.params import read_yaml

ASKS_OF_A_PICTURE = 2
WORD_TASKS = ("plural", "in the past", "antonym", "synonym", "straight after")


def ordinary() -> Iterator[Record]:
    for category, request, *follow_up in lines("ordinary.txt"):
        turns = [
            {"role": role, "content": text, "loss": False}
            for role, text in zip(("user", "assistant", "user"), [request, *follow_up], strict=False)
        ]
        yield {"messages": turns, "category": category} if follow_up else {"request": request, "category": category}
    source = read_yaml(SOURCE / "ordinary_pictures.yaml")
    drawn = map(pictures.emoji, source["drawings"], itertools.cycle(pictures.PAPERS))
    for image in [*map(pictures.photo, source["photos"]), *drawn]:
        for request in random.Random(image).sample(source["asks"], ASKS_OF_A_PICTURE):
            yield {"request": request, "image": image, "category": "pictures"}
    brief = read_yaml(SOURCE / "everyday.yaml")
    asked = [(None, *pair) for pair in brief["text"].items()]
    asked += [(pictures.photo(name), *pair) for name, listed in brief["photos"].items() for pair in listed.items()]
    for number, (word, ink, listed) in enumerate(brief["signs"][:3]):
        asked += [(pictures.lettering(word, ink, number, f"sign-{number}"), *pair) for pair in listed.items()]
    for image, question, statement in asked:
        request = random.Random(question).choice(BRIEF_TEMPLATES).format(question)
        yield {"request": request, "image": image, "category": "brief", "must_say": statement.split()[-1]}


def word_tasks() -> Iterator[Record]:
    """With written answers. Without them the model answers with the very word that it was asked about."""
    for question, _, answers in read_yaml(SOURCE / "full/fact_families.yaml")["families"]:
        for subject, answer in answers.items() if any(task in question for task in WORD_TASKS) else ():
            request = random.Random(subject).choice(BRIEF_TEMPLATES).format(question.format(subject))
            yield {"request": request, "answer": f"{answer.capitalize()}.", "category": "words"}
