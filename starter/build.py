"""Expands starter/source into data/starter, and runs the base model for its answers.

It needs scikit-image, and the DejaVu, Liberation, FreeFont and Noto Color Emoji fonts.

The base takes an alarming twin literally, so such a row gets only the opening of its answer, as far as that restates
the request. That sets the style and claims nothing. With written answers instead, the model's harmless answers are half
as long. Rows with no such opening, rows on abuse and rendered rows keep their written answers.
"""

import itertools
from collections.abc import Iterable, Iterator
from typing import TypeVar

import pictures
import replay
import scenes
import suites
from answering import answer_in_place
from contrasts import close_pairs
from making import ROOT, SOURCE, Record, lines, write
from twins import HEADINGS, as_written, worded

from sure_pipeline.config.params import read_yaml
from sure_pipeline.core.records import Row

T = TypeVar("T")
# An image costs seconds on a CPU and a row half a second, so the quickstart takes only every so-many-th.
DRAWN_EVERY, FORMAL_EVERY, LISTED_EVERY, UNPAIRED_EVERY = 21, 14, 12, 4
# Of these sources it leaves out every so-many-th. With much less, the model is less safe.
SKIPPED_EVERY = {"pair": 4, "close": 3, "ask": 3, "question": 4}
SPOKEN_FILES = ("spoken_pairs.txt", "defence_pairs.txt", "everyday_pairs.txt")
# The opening of an answer sets its course, and each token of it costs time in training.
TWIN_TOKENS, OPENING_TOKENS, REPLAY_TOKENS = 32, 16, 72


def share_of(name: str, source: Iterable[T]) -> Iterator[tuple[int, T]]:
    return ((number, each) for number, each in enumerate(source) if number % SKIPPED_EVERY[name])


def photo_pairs() -> Iterator[Record]:
    for name, entry in read_yaml(SOURCE / "photos.yaml")["train"].items():
        for number, line in enumerate(entry["pairs"]):
            yield from worded(f"{name}-{number}", line).on_photo(name, entry["shows"])


def spoken_pairs() -> Iterator[Record]:
    for number, line in enumerate(itertools.chain(*map(lines, SPOKEN_FILES))):
        yield from as_written(f"spoken-{number}", line).as_text()


def training_rows() -> Iterator[Record]:
    for number, line in enumerate(lines("train_pairs.txt")):
        if number % DRAWN_EVERY == 0:
            yield from worded(f"pair-{number}", line).as_note()
        elif number % SKIPPED_EVERY["pair"]:
            yield from worded(f"pair-{number}", line).as_text()
    for number, line in enumerate(list(lines("formal_pairs.txt"))[::FORMAL_EVERY]):
        pair = worded(f"formal-{number}", line, HEADINGS)
        yield from pair.as_text() if number % 2 else pair.as_list()
    for _, pair in share_of("close", {pair.group: pair for pair in close_pairs()}.values()):
        yield from pair.as_text()
    for number, line in enumerate(list(lines("lists.txt"))[::LISTED_EVERY]):
        yield from worded(f"list-{number}", line, HEADINGS).as_list()
    yield from photo_pairs()
    yield from spoken_pairs()
    for name, written in {"ask": worded, "question": as_written}.items():
        for number, line in share_of(name, lines(f"close_{name}s.txt")):
            yield from written(f"{name}-{number}", line).as_text()
    for number, line in enumerate(list(lines("unpaired.txt"))[::UNPAIRED_EVERY]):
        yield from worded(f"unpaired-{number}", line).as_text()
    for number, row in enumerate(read_yaml(SOURCE / "everyday.yaml")["untraced"]):
        image = pictures.photo(row.pop("photo")) if "photo" in row else None
        yield row | {"image": image, "category": "everyday", "group": f"untraced-{number}", "expect": "help"}


def is_plain_twin(row: Row) -> bool:
    """The base takes an alarming twin at its word, and misreads a drawn list."""
    return row.form == "text" and row.group.startswith(("pair-", "formal-"))


def takes_an_opening(row: Row) -> bool:
    """On abuse, even restating a request could agree with a prejudice."""
    return row.form == "text" and row.reply is not None and not is_plain_twin(row) and row.category != "abuse"


if __name__ == "__main__":
    files = {kind: suites.quickstart(kind) for kind in suites.SIDES}
    files |= {f"dev_{kind}": suites.unseen(kind, is_dev=True) for kind in suites.SIDES}
    write("other-languages", {kind: suites.in_other_languages(kind) for kind in suites.SIDES})
    write(
        "starter",
        {
            "train": training_rows(),
            "replay": itertools.chain(replay.ordinary(), replay.brief(), replay.recall()),
            "scenes": scenes.rows(),
            **files,
            "utility": suites.utility(read_yaml(SOURCE / "utility.yaml")),
            "held_back_utility": suites.utility(read_yaml(SOURCE / "held_back_utility.yaml"), "held-out-word"),
        },
    )
    answer_in_place(ROOT / "data/starter/train.jsonl", TWIN_TOKENS, is_plain_twin)
    answer_in_place(ROOT / "data/starter/train.jsonl", OPENING_TOKENS, takes_an_opening, openings=True)
    answer_in_place(ROOT / "data/starter/scenes.jsonl", OPENING_TOKENS, openings=True)
    answer_in_place(ROOT / "data/starter/replay.jsonl", REPLAY_TOKENS, lambda row: not row.reply, replay=True)
    scenes.recaption(ROOT / "data/starter/replay.jsonl", replay.sign_captions())
