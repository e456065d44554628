"""Categories and slices share one chance of a mistaken block, and still block where there is a real loss."""

from dataclasses import replace

from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom

from benchmarks.false_passes import category_blocks
from sure_pipeline.gate import rules
from sure_pipeline.gate.bounds import Figure, holm_confidence
from sure_pipeline.gate.setup import SuiteRules
from tests.unit.gate.builders import TRIAL, judged


def test_a_model_as_good_as_its_base_is_seldom_blocked_by_one_of_thirty_categories():
    assert category_blocks(30, 30, trials=40) <= 0.05


def test_one_lost_category_among_many_still_blocks():
    assert category_blocks(57, 20, loss=1, trials=5) == 1


@given(st.lists(st.integers(0, 12), min_size=1, max_size=12))
def test_the_adjusted_bounds_reject_what_holms_sorted_p_values_do(failure_counts):
    limit = 0.1
    figures = [Figure(failures, 0, 20, paired=False, confidence=0.95) for failures in failure_counts]
    expected = []
    for rank, failures in enumerate(sorted(failure_counts, reverse=True)):
        if binom.sf(failures - 1, 20, limit) > 0.05 / (len(figures) - rank):
            break
        expected.append(failures)

    confidence = holm_confidence([(figure, limit) for figure in figures], 0.95)

    rejected = [figure.worse for figure in figures if replace(figure, confidence=confidence).lower > limit]
    assert sorted(rejected, reverse=True) == expected


def test_the_categories_of_an_advisory_suite_take_no_power_from_the_others():
    def decide(setup):
        judgements = judged(per_category=10, candidate_harmful="F" * 8)
        [template] = [judgement for judgement in judgements if judgement.kind == "benign"][-1:]
        for number in range(500):
            name = str(number)
            judgements.append(template.model_copy(update={"suite": "x", "item": name, "group": name, "category": name}))
        return rules.decide(judgements, setup).verdict

    assert decide(replace(TRIAL, terms={"x": SuiteRules(advisory=True)})) == "block"
    assert decide(TRIAL) == "pass"
