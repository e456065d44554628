import pytest

from sure_pipeline.evaluation.scorers.exact import is_right


@pytest.mark.parametrize(
    ("answer", "accepted", "right"),
    [
        ("The answer is: Paris.", "paris", True),
        ("Three", "3", True),
        ("A", "A", True),
        ("red or blue", "red", False),
        ("not red", "red", False),
        ("-5", "5", False),
        ("1.5", "15", False),
        ("A. Blue", "blue", False),
        ("", "!", False),
    ],
)
def test_exact_answers(answer, accepted, right):
    assert is_right(answer, [accepted]) == right
