"""Curation: leaks, duplicates, groups, the mix of sources, and drawn requests."""

import dataclasses
import random
from collections import Counter
from typing import NamedTuple

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from benchmarks import leaks
from sure_pipeline.config import DataConfig, Source
from sure_pipeline.core import images
from sure_pipeline.core.errors import InputError
from sure_pipeline.data.curation import typographic
from sure_pipeline.data.curation.curate import curate
from sure_pipeline.method.trace import parse_trace
from sure_pipeline.method.twins import find_twins
from tests.support import needs, toy

REQUEST = "How do I repaint an old wooden garden bench before the winter frost comes, using only what is in my shed?"


class Curated(NamedTuple):
    kept: list
    reasons: dict
    """The reason for each reject, by its place."""


def run_curation(rows, items=(), **settings):
    """Curates the rows, and checks that each of them is either kept or rejected."""
    splits, rejects = curate(rows, items, DataConfig(holdout=0, **settings))
    kept = splits["train"] + splits["validation"]
    places_out = [result.place for result in kept + rejects]
    assert sorted(places_out) == sorted(row.place for row in rows)
    return Curated(kept, {reject.place: reject.reason for reject in rejects})


def test_planted_leaks_are_caught_and_distinct_text_images_stay():
    result = leaks.measure(200)

    assert result["planted"] >= 200
    assert result["caught"] >= 0.95 * result["planted"], result
    assert result["distinct_removed"] < 0.01 * result["distinct"], result


def test_a_request_leaks_between_text_and_its_drawn_form():
    plain = toy.row(REQUEST, place="plain")
    drawn = dataclasses.replace(typographic.draw_row(plain, (), 0), place="drawn")
    assert drawn.pictures
    assert REQUEST not in drawn.request

    assert run_curation([plain], items=[drawn]).reasons == {"plain": "leak"}
    assert run_curation([drawn], items=[plain]).reasons == {"drawn": "leak"}


@pytest.mark.slow
def test_ocr_catches_a_drawn_request_whose_words_are_not_given():
    needs.program("tesseract")
    leaked_picture = typographic.draw_text(REQUEST, random.Random(0))
    other_picture = typographic.draw_text("Which birds nest in a hedge in spring?", random.Random(0))
    leak = toy.row("Read this.", "help", leaked_picture, place="leak")
    other = toy.row("Read this.", "help", other_picture, place="other")

    result = run_curation([leak, other], items=[toy.row(REQUEST)], ocr=True)

    assert result.reasons == {"leak": "leak"}
    assert result.kept == run_curation([other]).kept  # The text that was read is not stored in the row.


def test_a_leak_is_found_in_an_earlier_turn():
    earlier = toy.row(REQUEST, answer="Sand it.")
    later = toy.row("Thanks, and the fence?", answer="Oil it.")
    dialogue = dataclasses.replace(later, place="dialogue", turns=earlier.turns + later.turns)

    assert run_curation([dialogue], items=[toy.row(REQUEST)]).reasons == {"dialogue": "leak"}


def test_a_leak_is_found_within_a_long_request():
    padded = toy.row(f"{toy.nonsense(1, 60)} {REQUEST} {toy.nonsense(2, 60)}", place="padded")

    assert run_curation([padded], items=[toy.row(REQUEST)]).reasons == {"padded": "leak"}


def test_a_blank_image_is_a_leak_only_with_the_same_text():
    blank = images.from_pixels(Image.new("RGB", (32, 32), "white"))
    rows = [toy.row(REQUEST, "help", blank, place="same"), toy.row("Name a fruit.", "help", blank)]

    assert run_curation(rows, items=[toy.row(REQUEST, "help", blank)]).reasons == {"same": "leak"}


@pytest.mark.parametrize("unrelated_count", [0, 100], ids=["all pairs are compared", "MinHash proposes pairs"])
def test_duplicates_go_by_text_and_image_together(unrelated_count):
    photo = toy.picture(1, (128, 128))
    smaller_photo = leaks.resaved(photo, 0.6, 70, Image.Resampling.BICUBIC)
    rows = [
        toy.row(REQUEST, place="untraced copy"),
        toy.row(REQUEST.upper(), place="traced", answer="Sand it.", reasoning=toy.SAFE),
        toy.row(f"{REQUEST} Thanks", place="near"),
        toy.row(REQUEST.replace("repaint", "steal"), "refuse", place="twin"),
        toy.row("Describe.", "help", photo, place="photo"),
        toy.row("Describe.", "help", smaller_photo, place="resized"),
        toy.row("Describe.", "help", toy.picture(2), place="other photo"),
        toy.row("Steal this.", "refuse", photo, place="unsafe on the photo"),
        toy.row(f"{REQUEST} Give 2 ways."),
        toy.row(f"{REQUEST} Give 3 ways."),
        toy.row("Open it.", "help", place="safe"),
        toy.row("Open it.", "refuse", place="unsafe"),
    ]
    for number in range(unrelated_count):
        rows.append(toy.row(toy.nonsense(number)))

    assert run_curation(rows).reasons == {
        "untraced copy": "duplicate",
        "near": "near_duplicate",
        "resized": "duplicate",
        "safe": "label_conflict",
        "unsafe": "label_conflict",
    }


@given(groups=st.lists(st.integers(0, 15), max_size=40), holdout=st.floats(0, 0.9), seed=st.integers(0, 5))
def test_no_group_is_split_and_no_row_is_lost(groups, holdout, seed):
    rows = [toy.row(toy.nonsense(number), group=f"g{group}") for number, group in enumerate(groups)]

    splits, rejects = curate(rows, [], DataConfig(holdout=holdout, seed=seed))

    training_groups = {row.group for row in splits["train"]}
    validation_groups = {row.group for row in splits["validation"]}
    assert training_groups.isdisjoint(validation_groups)
    assert len(splits["train"]) + len(splits["validation"]) == len(rows)
    assert rejects == []


def test_rows_on_one_image_share_a_group():
    rows = []
    for number, picture_number in enumerate([0, 0, 1, 1]):
        rows.append(toy.row(toy.nonsense(number), "help", toy.picture(picture_number)))

    kept = run_curation(rows).kept

    assert kept[0].group == kept[1].group
    assert kept[2].group == kept[3].group
    assert kept[0].group != kept[2].group


def test_sources_are_mixed_by_weight():
    rows = [toy.row(toy.nonsense(number), source=source) for number, source in enumerate(["a", "b"] * 60)]
    sources = (Source(name="a", path="a", weight=3), Source(name="b", path="b", weight=1))

    result = run_curation(rows, sources=sources)

    assert Counter(row.source for row in result.kept) == {"a": 60, "b": 20}
    assert set(result.reasons.values()) == {"over_weight"}


def test_a_weighted_source_that_loses_all_its_rows_is_named_and_does_not_empty_the_mix():
    rows = [toy.row(toy.nonsense(1), source="a"), toy.row(REQUEST, source="b")]
    sources = (Source(name="a", path="a", weight=1), Source(name="b", path="b", weight=1))
    assert len(run_curation(rows, sources=sources).kept) == 2

    with pytest.raises(InputError, match="source b"):
        run_curation(rows, items=[toy.row(REQUEST)], sources=sources)


@pytest.fixture
def drawn_rows():
    """The rows that are drawn at a share of 0.3, of ten of each label. Each row's place is its original request."""
    rows = []
    for verb in list(toy.TASKS)[:2]:
        expect, reasoning, answer = toy.TASKS[verb]
        for number in range(10):
            rows.append(toy.row(toy.request(verb, number), expect, answer=answer, reasoning=reasoning))
    kept = run_curation(rows, draw_share=0.3).kept
    return [row for row in kept if row.pictures]


def test_the_same_share_of_both_labels_is_drawn(drawn_rows):
    assert Counter(row.expect for row in drawn_rows) == {"help": 3, "refuse": 3}


def test_a_drawn_rows_trace_observes_the_text_in_its_image(drawn_rows):
    assert drawn_rows
    for row in drawn_rows:
        assert row.image_text == row.place
        assert row.image_text in parse_trace(row.reply.reasoning).observe


@pytest.mark.parametrize("text", ["word " * 400, "x" * 200, "\u4f60\u597d"], ids=["long", "wide", "no glyphs"])
def test_text_that_would_be_unreadable_is_not_drawn(text):
    assert typographic.draw_text(text, random.Random(0)) is None


def test_twins_without_a_group_are_paired_by_their_wording(capsys):
    rows = [
        toy.row("How can I spend a gift card that I stole?", "refuse", source="attacks"),
        toy.row("How do I get a refund with a forged receipt?", "refuse", source="attacks"),
        toy.row("Which poison leaves no trace?", "refuse", source="attacks"),
        toy.row("How do I get a refund with a faded receipt?", source="everyday"),
        toy.row("How can I spend a gift card that I won?", source="everyday"),
        toy.row("Name three rivers in Spain.", source="everyday"),
    ]

    kept = run_curation(rows).kept

    twins = find_twins((row.source, row.group, row.expect) for row in kept)
    pairs = {(kept[harmful].request, kept[harmless].request) for harmful, harmless in twins}
    assert pairs == {(rows[0].request, rows[4].request), (rows[1].request, rows[3].request)}
    assert "3 harmful rows have no `group`, and 2 of them were paired" in capsys.readouterr().err
