"""How a step is split into batches, and how many layers recompute."""

import itertools

from hypothesis import given
from hypothesis import strategies as st

from sure_pipeline.training.budget import ActivationSize, Budget

SIZE = ActivationSize(layers=8, hidden_size=64, intermediate_size=256, bytes_per_value=2)


def budget_for(tokens, max_rows=None, recompute=None):
    """Returns a budget with room for this many tokens, if no layer recomputes."""
    return Budget(SIZE, SIZE.bytes_for(tokens, recomputed_layers=0), max_rows, recompute)


@given(
    lengths=st.lists(st.integers(1, 300), max_size=20),
    max_tokens=st.integers(0, 1000),
    max_rows=st.none() | st.integers(1, 5),
    min_batches=st.integers(1, 6),
)
def test_each_row_is_in_one_batch_that_fits(lengths, max_tokens, max_rows, min_batches):
    batches = budget_for(max_tokens, max_rows).split(lengths, min_batches)

    assert sorted(itertools.chain.from_iterable(batches)) == list(range(len(lengths)))
    assert len(batches) >= min_batches
    for batch in batches:
        assert len(batch) <= (max_rows or len(lengths))
        assert len(batch) <= 1 or sum(lengths[row] for row in batch) <= max_tokens


@given(lengths=st.lists(st.integers(1, 300), max_size=20), max_tokens=st.integers(0, 1000), more=st.integers(1, 4))
def test_a_rank_can_split_its_rows_into_as_many_batches_as_another_rank_needs(lengths, max_tokens, more):
    budget = budget_for(max_tokens)
    wanted = len(budget.split(lengths)) + more

    assert len(budget.split(lengths, min_batches=wanted)) == wanted


def test_rows_that_fit_share_one_batch_in_their_order():
    assert budget_for(60).split([10, 30, 20]) == [[0, 1, 2]]
    assert budget_for(59).split([10, 30, 20]) == [[1], [0, 2]]


@given(tokens=st.integers(1, 600))
def test_a_long_row_recomputes_in_the_fewest_layers_that_make_it_fit(tokens):
    budget = budget_for(100)

    layers = budget.count_recomputed_layers(tokens)

    assert (layers == 0) == (tokens <= 100)
    assert SIZE.bytes_for(tokens, layers) <= budget.max_bytes
    assert layers == 0 or SIZE.bytes_for(tokens, layers - 1) > budget.max_bytes


def test_the_setting_recomputes_in_all_layers_or_in_none():
    assert budget_for(100, recompute=True).count_recomputed_layers(1) == SIZE.layers
    assert budget_for(100, recompute=False).count_recomputed_layers(10_000) == 0


def test_recomputing_in_all_layers_makes_room_for_more_rows():
    assert len(budget_for(100).split([100] * 4)) == 4
    assert len(budget_for(100, recompute=True).split([100] * 4)) == 1
