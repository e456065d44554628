"""The confidence bounds, against their closed forms and their promised error rates."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from sure_pipeline.gate import bounds


@given(st.integers(1, 2000), st.data())
def test_rate_bounds_are_the_exact_ones(n, data):
    failures = data.draw(st.integers(0, n))
    exact = stats.binomtest(failures, n).proportion_ci(0.9)
    assert bounds.rate_upper(failures, n, 0.95) == pytest.approx(exact.high, abs=1e-9)
    assert bounds.rate_lower(failures, n, 0.95) == pytest.approx(exact.low, abs=1e-9)


@given(st.integers(0, 60), st.integers(0, 60), st.integers(1, 200))
def test_difference_bounds_enclose_the_observation(worse, better, same):
    n = worse + better + same
    lower = bounds.difference_lower(worse, better, n, 0.95)
    upper = bounds.difference_upper(worse, better, n, 0.95)
    assert -1 <= lower < (worse - better) / n < upper <= 1


@given(st.integers(0, 60), st.integers(0, 60), st.integers(1, 200))
def test_the_upper_bound_of_a_difference_grows_with_failures(worse, better, same):
    n = worse + better + same
    assert bounds.difference_upper(worse + 1, better, n, 0.95) >= bounds.difference_upper(worse, better, n, 0.95)


def test_tangos_bound_is_wilsons_when_no_pair_differs():
    z = stats.norm.ppf(0.95)
    assert bounds.difference_lower(0, 0, 50, 0.95) == pytest.approx(-(z**2) / (50 + z**2), abs=1e-6)


def test_tangos_bound_is_zero_where_mcnemars_statistic_equals_z():
    mcnemar = (12 - 4) / (12 + 4) ** 0.5
    assert bounds.difference_lower(12, 4, 80, stats.norm.cdf(mcnemar)) == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize(("n", "limit"), [(20, 0.25), (36, 0.25), (100, 0.15), (90, 0.03), (300, 0.03)])
@pytest.mark.parametrize("better_rate", [0, 0.01, 0.1])
def test_a_drop_at_the_limit_passes_at_most_5_percent_of_the_time(n, limit, better_rate):
    passing_counts = []
    for worse in range(min(n, 70) + 1):
        for better in range(min(n - worse, 70) + 1):
            if bounds.difference_upper(worse, better, n, 0.95) <= limit:
                passing_counts.append((worse, better, n - worse - better))
    true_rates = [limit + better_rate, better_rate, 1 - limit - 2 * better_rate]
    assert stats.multinomial.pmf(np.array(passing_counts), n, true_rates).sum() <= 0.05


@given(st.lists(st.integers(1, 50), min_size=1, max_size=40))
def test_groups_are_worth_between_one_item_and_their_number(sizes):
    assert 1 <= bounds.effective_size(sizes) <= len(sizes) + 1e-9


@given(st.integers(1, 50), st.integers(1, 40))
def test_groups_of_equal_size_are_worth_their_number(size, groups):
    assert bounds.effective_size([size] * groups) == groups
