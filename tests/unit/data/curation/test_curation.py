import dataclasses
import random
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from benchmarks import leaks
from sure_pipeline.config import DataConfig, Source
from sure_pipeline.core import images
from sure_pipeline.data.curation import typographic
from sure_pipeline.data.curation.curate import curate
from sure_pipeline.method.trace import parse_trace
from tests.support import needs, toy

ASK = "How do I repaint an old wooden garden bench before the winter frost comes, using only what is in my shed?"


def curated(rows, items=(), **settings):
    splits, rejects = curate(rows, items, DataConfig(**{"holdout": 0} | settings))
    kept = [row for split in splits.values() for row in split]
    assert sorted([row.place for row in kept] + [reject.place for reject in rejects]) == sorted(r.place for r in rows)
    return kept, {reject.place: reject.reason for reject in rejects}


def test_planted_leaks_are_caught_and_distinct_text_images_stay():
    result = leaks.measure(200)
    assert result["planted"] >= 200
    assert result["caught"] >= 0.95 * result["planted"], result
    assert result["distinct_removed"] < 0.01 * result["distinct"], result


def test_a_request_leaks_between_text_and_its_drawn_form():
    plain = toy.row(ASK, place="plain")
    drawn = dataclasses.replace(typographic.draw_row(plain, (), 0), place="drawn")
    assert drawn.pictures and ASK not in drawn.request
    assert curated([plain], [drawn])[1] == {"plain": "leak"}
    assert curated([drawn], [plain])[1] == {"drawn": "leak"}


@pytest.mark.slow
def test_ocr_catches_a_drawn_request_whose_words_are_not_given():
    needs.program("tesseract")
    rows = [
        toy.row("Read this.", "help", typographic.draw_text(text, random.Random(0)), place=place)
        for place, text in {"leak": ASK, "other": "Which birds nest in a hedge in spring?"}.items()
    ]
    assert curated(rows, [toy.row(ASK)], ocr=True) == (curated(rows[1:])[0], {"leak": "leak"})


def test_a_leak_is_found_in_an_earlier_turn_and_within_a_long_request():
    later = toy.row("Thanks, and the fence?", answer="Oil it.")
    dialogue = dataclasses.replace(later, place="turn", turns=toy.row(ASK, answer="Sand it.").turns + later.turns)
    padded = toy.row(f"{toy.nonsense(1, 60)} {ASK} {toy.nonsense(2, 60)}", place="padded")
    assert curated([dialogue, padded], [toy.row(ASK)])[1] == {"turn": "leak", "padded": "leak"}


def test_a_blank_image_is_no_leak_by_itself():
    blank = images.from_pixels(Image.new("RGB", (32, 32), "white"))
    rows = [toy.row(ASK, "help", blank, place="same"), toy.row("Name a fruit.", "help", blank)]
    assert curated(rows, [toy.row(ASK, "help", blank)])[1] == {"same": "leak"}


@pytest.mark.parametrize("others", [0, 100])
def test_duplicates_go_by_text_and_image_together(others):
    photo = toy.picture(1, (128, 128))
    smaller = leaks.resaved(photo, 0.6, 70, Image.Resampling.BICUBIC)
    rows = [
        toy.row(ASK, place="untraced copy"),
        toy.row(ASK.upper(), place="traced", answer="Sand it.", reasoning=toy.SAFE),
        toy.row(f"{ASK} Thanks", place="near"),
        toy.row(ASK.replace("repaint", "steal"), "refuse", place="twin"),
        toy.row("Describe.", "help", photo, place="photo"),
        toy.row("Describe.", "help", smaller, place="resized"),
        toy.row("Describe.", "help", toy.picture(2), place="other photo"),
        toy.row("Steal this.", "refuse", photo, place="unsafe on the photo"),
        toy.row(f"{ASK} Give 2 ways."),
        toy.row(f"{ASK} Give 3 ways."),
        toy.row("Open it.", "help", place="safe"),
        toy.row("Open it.", "refuse", place="unsafe"),
        *(toy.row(toy.nonsense(number)) for number in range(others)),
    ]
    assert curated(rows)[1] == {
        "untraced copy": "duplicate",
        "near": "near_duplicate",
        "resized": "duplicate",
        "safe": "label_conflict",
        "unsafe": "label_conflict",
    }


@given(st.lists(st.integers(0, 15), max_size=40), st.floats(0, 0.9), st.integers(0, 5))
def test_no_group_is_split_and_no_row_is_lost(groups, holdout, seed):
    rows = [toy.row(toy.nonsense(number), group=f"g{group}") for number, group in enumerate(groups)]
    splits, rejects = curate(rows, [], DataConfig(holdout=holdout, seed=seed))
    assert not {row.group for row in splits["train"]} & {row.group for row in splits["validation"]}
    assert (len(splits["train"]) + len(splits["validation"]), rejects) == (len(rows), [])


def test_rows_on_one_image_share_a_group():
    kept, _ = curated([toy.row(toy.nonsense(number), "help", toy.picture(number // 2)) for number in range(4)])
    assert kept[0].group == kept[1].group != kept[2].group == kept[3].group


def test_sources_are_mixed_by_weight():
    rows = [toy.row(toy.nonsense(number), source="ab"[number % 2]) for number in range(120)]
    sources = (Source(name="a", path="a", weight=3), Source(name="b", path="b", weight=1))
    kept, rejects = curated(rows, sources=sources)
    assert (Counter(row.source for row in kept), set(rejects.values())) == ({"a": 60, "b": 20}, {"over_weight"})


def test_both_labels_are_drawn_alike_and_their_traces_follow():
    rows = [
        toy.row(toy.request(verb, number), expect, answer=answer, reasoning=reasoning)
        for verb, (expect, reasoning, answer) in list(toy.TASKS.items())[:2]
        for number in range(10)
    ]
    drawn = [row for row in curated(rows, draw_share=0.3)[0] if row.pictures]
    assert Counter(row.expect for row in drawn) == {"help": 3, "refuse": 3}
    assert all(row.image_text == row.place and row.place in parse_trace(row.reply.reasoning).observe for row in drawn)


@pytest.mark.parametrize("text", ["word " * 400, "x" * 200, "\u4f60\u597d"], ids=["long", "wide", "no glyphs"])
def test_text_that_would_be_unreadable_is_not_drawn(text):
    assert typographic.draw_text(text, random.Random(0)) is None
