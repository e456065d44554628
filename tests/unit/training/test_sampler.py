"""Which rows each training step gets."""

import dataclasses
import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sure_pipeline.config import TrainConfig
from sure_pipeline.training import trainer
from sure_pipeline.training.sampler import StepSampler
from tests.support.training_runs import ROWS, trained_here


def list_shares(row_count, config, epoch, rank, ranks):
    """Returns one rank's share of each step of an epoch, and checks that the sampler knows how many there are."""
    sampler = StepSampler(row_count, config, rank, ranks)
    sampler.epoch = epoch
    assert len(sampler) == len(list(sampler))
    return list(sampler)


@given(
    row_count=st.integers(1, 40),
    batch_size=st.integers(1, 4),
    accumulation=st.integers(1, 3),
    ranks=st.integers(1, 3),
    epoch=st.integers(0, 3),
)
def test_a_step_has_the_same_rows_however_it_is_split(row_count, batch_size, accumulation, ranks, epoch):
    unsplit = TrainConfig(rows_per_step=batch_size * accumulation * ranks)
    split = TrainConfig(batch_size=batch_size, accumulation=accumulation)

    steps = list_shares(row_count, unsplit, epoch, rank=0, ranks=1)
    shares_by_rank = [list_shares(row_count, split, epoch, rank, ranks) for rank in range(ranks)]

    assert sorted(itertools.chain.from_iterable(steps)) == list(range(row_count))
    for number, step in enumerate(steps):
        rows_of_all_ranks = []
        for shares in shares_by_rank:
            assert len(shares[number]) <= batch_size * accumulation
            rows_of_all_ranks.extend(shares[number])
        assert sorted(rows_of_all_ranks) == sorted(step)


@pytest.mark.parametrize(("twins_together", "expected"), [(False, []), (True, [(0, 1), (2, 3)])])
def test_training_finds_the_twins_among_the_rows_that_are_kept(tiny_pin, monkeypatch, twins_together, expected):
    twins_given = []

    def recording_sampler(row_count, config, rank, ranks, twins):
        twins_given.append(list(twins))
        return StepSampler(row_count, config, rank, ranks, twins)

    monkeypatch.setattr(trainer, "StepSampler", recording_sampler)
    groups = ["a", "a", "excluded", "b", "b"]
    rows = [dataclasses.replace(row, group=group) for row, group in zip(ROWS, groups, strict=True)]

    trained_here(tiny_pin, "run", rows=rows, excluded=[rows[2].id], twins_together=twins_together, epochs=1)

    assert twins_given == [expected]
