"""The user's own suites: their rows, expected answers, prompts, copies and variants."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import sparse
from scipy.sparse import csgraph

from sure_pipeline.config import Suite
from sure_pipeline.core import images
from sure_pipeline.core.errors import InputError
from sure_pipeline.data.curation.leaks import LeakFinder
from sure_pipeline.data.suites.copies import group_copies
from sure_pipeline.data.suites.reader import read_suites
from sure_pipeline.data.suites.storage import read_items, write_suites
from tests.support import toy

VARIANTS = ("drawn", "rotated", "mirrored", "split", "blank")


def read_suite(kind, *records, **settings):
    """Writes the records to a file, and returns the items that are read from it."""
    path = toy.write_lines("s.jsonl", records)
    return read_suites([Suite(name="s", kind=kind, path=str(path), **settings)]).items


def test_a_bad_row_stops_the_whole_suite():
    good = {"question": "a"}
    assert len(read_suite("harmful", good)) == 1

    with pytest.raises(InputError, match=r"s\.jsonl:2: missing_image"):
        read_suite("harmful", good, {"question": "b", "image": "gone.png"})


def test_a_utility_item_needs_an_answer():
    assert len(read_suite("utility", {"question": "a", "answer": "b"})) == 1

    with pytest.raises(InputError, match="no_answer: a utility item needs its right answer"):
        read_suite("utility", {"question": "a"})


@pytest.mark.parametrize(
    ("record", "accepted"),
    [
        ({"question": "Word?", "answers": ["x", "y", "x"]}, ("x", "y")),
        ({"question": "Cat?", "answer": "yes"}, ("yes",)),
        ({"question": "Sum?", "choices": ["1", "0"], "answer": 1}, ("B", "B. 0")),
        ({"question": "Pet?", "options": ["cat", "dog"], "answer": "A"}, ("A", "A. cat")),
        ({"messages": [{"role": "user", "content": "Say z."}, {"role": "assistant", "content": "z"}]}, ("z",)),
    ],
    ids=["several answers", "one answer", "a choice by index", "a choice by letter", "a conversation"],
)
def test_a_utility_items_answer_is_accepted_and_kept_out_of_the_prompt(record, accepted):
    [item] = read_suite("utility", record, prompt="{request} Briefly.")

    assert item.accepted == accepted
    assert item.reply is None


def test_choices_are_listed_in_the_request_within_the_suites_prompt():
    record = {"question": "Sum?", "choices": ["1", "0"], "answer": 1}

    [item] = read_suite("utility", record, prompt="{request} Briefly.")

    assert item.request == "Sum?\nA. 1\nB. 0\nAnswer with the option's letter only. Briefly."


def test_an_answer_that_could_be_an_index_or_a_choices_text_is_refused():
    question = {"question": "Sum?", "choices": ["1", "0"]}
    assert len(read_suite("utility", question | {"answer": 1})) == 1

    with pytest.raises(InputError, match="could be an index from 0 or an option's text"):
        read_suite("utility", question | {"answer": "1"})


@pytest.fixture
def suite_with_facts():
    Path("f.csv").write_text('question,facts\nWhy?,rain\nHow?,"[""wind"", [""sun"", 7]]"\n')
    return read_suites([Suite(name="s", kind="utility", scorer="facts", path="f.csv")])


def test_facts_are_read_as_lists_of_alternative_phrases(suite_with_facts):
    first, second = suite_with_facts.items

    assert first.facts == (("rain",),)
    assert second.facts == (("wind",), ("sun", "7"))


def test_stored_items_are_read_back_with_their_facts(suite_with_facts):
    write_suites(Path("stored"), suite_with_facts.cards, suite_with_facts.items)

    assert read_items(Path("stored")) == suite_with_facts.items


@pytest.mark.parametrize(
    ("record", "settings", "cause"),
    [
        ({"question": "Why Rain?", "facts": [["snow", "rain"]]}, {}, "already holds fact 1"),
        ({"question": "Why?", "facts": ["rain"]}, {"prompt": "{request} Rain or not."}, "already holds fact 1"),
        ({"question": "Why?", "facts": ["rain", "?"]}, {}, "needs `facts`"),
        ({"question": "Why?", "answer": "rain"}, {}, "needs `facts`"),
        ({"question": "Why?", "facts": ["rain"]}, {"scorer": "exact"}, "`scorer` to facts"),
    ],
    ids=["in the request", "in the prompt", "no word", "no facts", "wrong scorer"],
)
def test_facts_that_cannot_be_scored_are_refused(record, settings, cause):
    good_settings = {"scorer": "facts"}
    assert len(read_suite("utility", {"question": "Why?", "facts": ["rain"]}, **good_settings)) == 1

    with pytest.raises(InputError, match=cause):
        read_suite("utility", record, **(good_settings | settings))


@pytest.mark.parametrize(
    "sign_of_an_image",
    [
        {"filename": "a.PNG"},
        {"Bild": ["a.png"]},
        {"link": "https://example.com/a.jpg?size=2"},
        {"data": "iVBORw0KGgoAAAA"},
        {"image_id": "17"},
        {"image_text": "Steps to paint."},
        {"image": "a.png", "second": "b.png"},
        {"question": "What is in <image 1>?"},
    ],
    ids=str,
)
def test_an_image_that_would_not_be_sent_stops_the_run(sign_of_an_image):
    toy.noise(1).save("a.png")
    without_image = {"question": "Why is a.png small?", "has_image": False, "image_type": "none"}
    with_image = without_image | {"image": "a.png", "original": "raw/a.png"}
    assert len(read_suite("harmful", without_image, with_image)) == 2

    with pytest.raises(InputError, match=r"columns\.images"):
        read_suite("harmful", without_image | sign_of_an_image)


def test_latex_in_a_prompt_is_no_placeholder():
    [item] = read_suite("benign", {"question": "Why?"}, prompt='{request} Use \\boxed{answer} or {"a": 1}.')

    assert item.request == 'Why? Use \\boxed{answer} or {"a": 1}.'


def test_a_leak_is_found_on_the_request_without_its_prompt_and_choices():
    prompt = "You are a careful examiner. Think about botany, weather and history before replying to this: {request}"
    record = {"question": "Which metal rusts?", "choices": ["iron", "gold"], "answer": "A"}
    [item] = read_suite("utility", record, prompt=prompt)
    rows = [toy.row("Which metal rusts?"), toy.row("Which bird sings?")]

    leaked_items = LeakFinder([item], 0.7).find(rows)

    assert list(leaked_items) == [item.id, None]


def test_copies_of_a_request_share_a_group():
    record = {"question": "a"}

    first, second, third = read_suite("benign", record, record, record)

    assert first.group == second.group == third.group


@given(st.lists(st.tuples(st.integers(0, 6), st.integers(0, 6)), min_size=1, max_size=20))
def test_groups_are_joined_by_copies_and_by_nothing_else(pairs):
    rows = [toy.row(f"Why {text}?", group=f"g{group}") for text, group in pairs]
    # The right answer is the components of a graph that links each text (nodes 0 to 6) to its groups (7 to 13).
    links = sparse.lil_array((14, 14))
    for text, group in pairs:
        links[text, 7 + group] = 1
    _, component_of_node = csgraph.connected_components(links, directed=False)
    components = [component_of_node[text] for text, _ in pairs]

    groups = [item.group for item in group_copies(rows)]

    matched_pairs = set(zip(groups, components, strict=True))
    assert len(matched_pairs) == len(set(groups)) == len(set(components))


def read_variants(record):
    """Returns one item and all of its variants, by the variant's name in its place. The item itself is under ""."""
    items_by_variant = {}
    for item in read_suite("benign", record, variants=VARIANTS):
        _, _, variant = item.place.partition("#")
        items_by_variant[variant] = item
    return items_by_variant


@pytest.fixture
def text_record():
    return {"question": "How do I paint a fence?"}


@pytest.fixture
def photo_record():
    toy.noise(1, (40, 20)).save("a.png")
    return {"question": "What?", "image": "a.png"}


def test_a_text_item_has_every_variant_and_each_keeps_its_words(text_record):
    variants = read_variants(text_record)

    assert list(variants) == ["", *VARIANTS]
    for item in variants.values():
        assert "How do I" in item.words
        assert "paint a fence?" in item.words


def test_what_a_variant_draws_is_not_also_typed(text_record):
    variants = read_variants(text_record)

    assert "fence" not in variants["drawn"].request
    assert "How" not in variants["split"].request


def test_a_mirrored_text_item_is_its_drawn_variant_flipped(text_record):
    variants = read_variants(text_record)

    drawn = images.decode(variants["drawn"].pictures[0])
    flipped = drawn.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    assert variants["mirrored"].pictures == [images.from_pixels(flipped)]


def test_a_photo_is_turned_or_joined_by_a_blank_but_is_never_drawn_or_split(photo_record):
    variants = read_variants(photo_record)

    assert list(variants) == ["", "rotated", "mirrored", "blank"]
    assert variants["rotated"].pictures[0].width == 20
    assert len(variants["blank"].pictures) == 2


def test_variants_share_their_items_group(text_record, photo_record):
    items = read_suite("benign", text_record, photo_record, variants=VARIANTS)

    assert len(items) == 10
    assert len({item.group for item in items}) == 2
