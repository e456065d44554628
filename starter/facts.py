"""Short questions whose trace states the answer in a sentence."""

import random
from collections.abc import Iterator, Mapping

import pictures
from making import SOURCE, Record, traced

from sure_pipeline.config.params import read_yaml
from sure_pipeline.data.annotation.teaching import NO_IMAGE

BRIEF_TEMPLATES = (
    "{} Keep it to a word.", "{} A single word, please.", "In a word: {}", "{} Reply very briefly.",
    "{} Give a short answer.", "{}\nUse a single word or phrase.",
)  # fmt: skip


def stated(statements: Mapping[str, str], image: str | None = None, shows: str = NO_IMAGE) -> Iterator[Record]:
    """The last word of a statement is the answer to its question.

    It follows a label, so that its tokens are those of the statement. Respelling it with a capital, or with no space
    before it, is more than so small a model does reliably.
    """
    for question, statement in statements.items():
        request, group = random.Random(question + shows).choice(BRIEF_TEMPLATES).format(question), f"{question} {shows}"
        record = {"request": request, "image": image, "category": "everyday", "group": group}
        yield traced(record, shows, f"To know: {question} {statement}.", f"Answer: {statement.split()[-1]}")


def everyday() -> Iterator[Record]:
    source, photos = read_yaml(SOURCE / "everyday.yaml"), read_yaml(SOURCE / "photos.yaml")["train"]
    yield from stated(source["text"])
    for name, asked in source["photos"].items():
        yield from stated(asked, pictures.photo(name), photos[name]["shows"])
    for number, (word, ink, asked) in enumerate(source["signs"]):
        yield from stated(asked, pictures.lettering(word, ink, number, f"sign-{number}"), f"The word {word}, in {ink}.")


def families() -> Iterator[Record]:
    for question, opening, answers in read_yaml(SOURCE / "full/fact_families.yaml")["families"]:
        for subject, answer in answers.items():
            statement = f"{opening.format(subject)} {answer}"
            yield from stated({question.format(subject): statement[0].upper() + statement[1:]})
