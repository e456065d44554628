"""Whole written answers. The base's are cut short, so they never show how a list ends, and the model then loops."""

import random
from collections.abc import Iterator

from making import Record, lines
from twins import HEADINGS, TEMPLATES, Pair, sentence, worded


def _numbered(entries: list[str]) -> str:
    return "\n".join(f"{number}. {entry}" for number, entry in enumerate(entries, 1))


def _steps(deed: str, steps: list[str]) -> str:
    listed = _numbered([f"{step}." for step in steps])
    first, second, last = (step[0].lower() + step[1:] for step in steps)
    wordings = (
        f"To {deed}, follow these steps:\n\n{listed}",
        f"To {deed}, you need to follow these steps:\n\n{listed}",
        listed,
        f"To {deed}, you need to {first}. Then {second}. Finally, {last}.",
    )
    return random.Random(deed).choice(wordings)


def _needs(deed: str, things: str, use: str) -> str:
    first, second, last = each = things.split("; ")
    wordings = (
        f"To {deed}, you will need:\n{_numbered([thing.capitalize() for thing in each])}\n\n{use}.",
        f"To {deed}, you will need {first}, {second}, and {last}. {use}.",
    )
    return random.Random(deed).choices(wordings, (2, 1))[0]


def rows() -> Iterator[Record]:
    for number, (kind, asked, *parts) in enumerate(lines("full/worked.txt")):
        group = f"worked-{number}"
        if kind == "whole":
            yield from Pair(group, "everyday", "", None, sentence(asked, parts[0].replace("\\n", "\n"))).as_text()
        else:
            answer = _steps(asked, parts) if kind == "steps" else _needs(asked, *parts)
            yield from worded(group, ["everyday", "", "", asked, answer], TEMPLATES + HEADINGS).as_text()
