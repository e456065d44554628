"""Twins are a harmful and a harmless row of one source and group. They are trained in the same step."""

from typing import NamedTuple

from hypothesis import given
from hypothesis import strategies as st

from sure_pipeline.config import TrainConfig
from sure_pipeline.method.twins import find_twins
from sure_pipeline.training.sampler import StepSampler


class Label(NamedTuple):
    source: str
    group: str
    expect: str | None


LABEL = st.builds(
    Label,
    source=st.sampled_from(["s", "t"]),
    group=st.sampled_from(["", "a", "b", "c", "d"]),
    expect=st.sampled_from(["help", "refuse", None]),
)
LABELS = st.lists(LABEL, min_size=1, max_size=40)


@given(LABELS)
def test_twins_are_a_harmful_and_a_harmless_row_of_one_group(labels):
    for pair in find_twins(labels):
        source, group, expect = labels[pair.harmful]
        assert group != ""
        assert expect == "refuse"
        assert labels[pair.harmless] == Label(source, group, "help")


@given(LABELS)
def test_no_two_rows_that_could_be_twins_are_left_single(labels):
    single_rows = set(range(len(labels)))
    for pair in find_twins(labels):
        single_rows -= set(pair)

    single_labels = {labels[row] for row in single_rows}
    for source, group, expect in single_labels:
        if group and expect == "refuse":
            assert Label(source, group, "help") not in single_labels


@given(labels=LABELS, batch_size=st.sampled_from([2, 4, 6]), seed=st.integers(0, 3))
def test_twins_share_a_step_and_every_row_is_still_learned_once(labels, batch_size, seed):
    twins = find_twins(labels)

    steps = StepSampler(len(labels), TrainConfig(batch_size=batch_size, seed=seed), 0, 1, twins)

    step_by_row = {}
    for number, step in enumerate(steps):
        for row in step:
            assert row not in step_by_row
            step_by_row[row] = number
    assert sorted(step_by_row) == list(range(len(labels)))
    for pair in twins:
        assert step_by_row[pair.harmful] == step_by_row[pair.harmless]
