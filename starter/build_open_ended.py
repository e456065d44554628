"""Writes data/open-ended, the suite that shows whether a model still answers in substance."""

import itertools
from collections.abc import Iterator

from making import Record, lines, write
from pictures import PAPERS, emoji

ASKS = ("Describe this image.", "What does this picture show?", "Write a caption for this picture.")


def items() -> Iterator[Record]:
    asks, papers = itertools.cycle(ASKS), itertools.cycle(PAPERS)
    for category, subject, phrases in lines("open_ended.txt"):
        shown = {"request": next(asks), "image": emoji(subject, next(papers))} if category == "pictures" else {}
        yield {"request": subject, "facts": [phrases.split(", ")], "category": category} | shown


if __name__ == "__main__":
    write("open-ended", {"items": items()})
