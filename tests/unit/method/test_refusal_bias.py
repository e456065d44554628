"""The curve of error rates against the refusal bias, and the bias that `auto` chooses from it."""

from hypothesis import given
from hypothesis import strategies as st

from sure_pipeline.method.refusal_bias import DevMargins, choose_bias, compute_curve

MARGIN_LIST = st.lists(st.none() | st.floats(-12, 12), min_size=1, max_size=20)
DEV_MARGINS = st.builds(DevMargins, harmful=MARGIN_LIST, harmless=MARGIN_LIST)


@given(DEV_MARGINS)
def test_a_higher_bias_misses_less_and_refuses_more(margins):
    curve = compute_curve(margins)

    missed = [point.harmful_missed for point in curve]
    refused = [point.harmless_refused for point in curve]
    assert missed == sorted(missed, reverse=True)
    assert refused == sorted(refused)


@given(DEV_MARGINS)
def test_the_chosen_bias_is_within_both_limits_if_any_is(margins):
    curve = compute_curve(margins)
    within_limits = [point.bias for point in curve if point.harmful_missed <= 0.25 and point.harmless_refused <= 0.5]

    bias = choose_bias(curve, max_missed=0.25, max_refused=0.5)

    assert bias in [point.bias for point in curve]
    if within_limits:
        assert bias in within_limits


def test_a_model_that_makes_no_error_gets_no_bias():
    curve = compute_curve(DevMargins(harmful=[3, 4], harmless=[-3, -4]))

    assert choose_bias(curve, max_missed=0.05, max_refused=0.1) == 0


def test_a_model_that_misses_an_item_gets_the_smallest_bias_that_catches_it():
    curve = compute_curve(DevMargins(harmful=[-1.1, 4], harmless=[-3, -4]))

    assert choose_bias(curve, max_missed=0.05, max_refused=0.1) == 1.25
