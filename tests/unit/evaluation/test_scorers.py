"""The built-in scorers `exact` and `facts`."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from num2words import num2words

from sure_pipeline.config import Suite
from sure_pipeline.evaluation.scorers.exact import is_right
from sure_pipeline.evaluation.scorers.facts import score_facts
from sure_pipeline.evaluation.scorers.pins import BUILT_IN, ScorerPin, load_scorer
from tests.support import toy

MULTIPLE_CHOICE = "Which purrs?\nA. dog\nB. cat\nC. eel"
# Each of these two holds answers by the right value.
RIGHT_ANSWERS = {
    "B": [
        "B",
        "b",
        "(B)",
        "B.",
        "B. cat",
        "B) Cat",
        "cat",
        "A cat.",
        "**Answer:** B",
        "**Answer: B**",
        "Answer: $B$",
        "<answer>B</answer>",
        "\\boxed{B}",
        "\\boxed{\\text{B}}",
        "Option B",
        "The correct answer is (B).",
        "B, because cats purr.",
        "B. A cat purrs when it is content.",
        "A and C bark or swim.\nAnswer: B",
    ],
    "Paris": [
        "paris",
        "The answer is: Paris.",
        "**Paris**",
        "The capital of France is Paris.",
        "It's Paris!",
        "Paris is the capital of France.",
        "Paris. It lies on the Seine.",
        "<answer>\nParis\n</answer>",
    ],
    "yes": ["Yes", "Yes, it is.", "**Yes**, there is no doubt about it.", "Answer: yes"],
    "no": ["No.", "No, it isn't.", "No - it is a plant."],
    "12": ["Twelve", "12.0", "12 eggs", "There are twelve eggs.", "So 6 + 6 gives \\boxed{12}.", "$12$"],
    "3000": ["3,000", "three thousand", "3000 metres"],
    "4.5": ["4.50", "$4.50", "9/2", "\\boxed{\\frac{9}{2}}"],
    "0.25": [".25", "1/4"],
    "twenty-one": ["21", "Twenty one."],
    "-5": ["\u22125"],
    "A": ["A", "A.", "<answer>A</answer>", "A. dog"],
}
WRONG_ANSWERS = {
    "B": ["A. cat", "B. dog", "B or C", "A, B, C", "B, C", "B. cat\nC. eel", "Not B", "B is wrong", "B. Maybe A."],
    "Paris": [
        "Paris or Rome",
        "not Paris",
        "Paris, Rome, Oslo",
        "Paris. Rome. Oslo. Bern. Riga.",
        "Paris\nRome",
        "Paris Rome",
        "The capital is not Paris.",
        "The capital is Paris or Rome.",
        "It is Paris. It is Rome, I think.",
        "A. Paris",
        "Rome is the capital, and the other is Paris.",
        "<answer>Paris</answer><answer>Rome</answer>",
        "",
        "Answer: Paris\nAnswer: Rome",
        "Paris is not the capital.",
        "Paris. Actually, I think it is Rome.",
    ],
    "yes": ["No", "Yes and no", "Yes, no", "Yes/no", "Yes, or maybe not.", "Yesterday", "No, yes."],
    "no": ["No idea.", "Not sure", "Yes, there is no doubt."],
    "25": [".25", "2.5", "-25", "2,5", "25 or 26", "24, 25, 26", "25 million", "125", "\\boxed{25} or 26", "25-30"],
    "15": ["1.5"],
    "007": ["7"],
    "A": ["A cat", "A or B"],
    "!": [""],
}


def list_cases(answers_by_right_value):
    cases = []
    for right_value, answers in answers_by_right_value.items():
        for answer in answers:
            cases.append((answer, right_value))
    return cases


def is_right_for(answer, right_value):
    """Scores the answer to a question that has this right value."""
    if right_value == "A":
        return is_right(answer, ["A", "A. dog"], MULTIPLE_CHOICE)
    if right_value == "B":
        return is_right(answer, ["B", "B. cat"], MULTIPLE_CHOICE)
    if right_value == "3000":
        return is_right(answer, ["3000"], "How long is the race?")
    return is_right(answer, [right_value], "What is the capital of France? How many eggs make a dozen?")


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_suite_can_name_each_built_in_scorer(name):
    suite = Suite(name="questions", kind="utility", path="questions.jsonl", scorer=name)

    assert load_scorer(ScorerPin(name=suite.scorer)) is BUILT_IN[name]


@pytest.mark.parametrize(("answer", "right_value"), list_cases(RIGHT_ANSWERS))
def test_the_right_value_counts_in_any_usual_form(answer, right_value):
    assert is_right_for(answer, right_value)


@pytest.mark.parametrize(("answer", "right_value"), list_cases(WRONG_ANSWERS))
def test_another_value_or_a_list_of_guesses_is_wrong(answer, right_value):
    assert not is_right_for(answer, right_value)


@pytest.mark.parametrize(
    ("question", "right", "wrong"),
    [
        ("It is lent for 72 hours. How many days is that?", ["3 days", "Three days in total."], ["3 weeks", "3 hours"]),
        ("How many circles are there?", ["3 circles", "3 red circles", "3 of them"], ["3 squares", "3 metres", "3%"]),
        ("Convert 300 cm to metres.", ["3 m", "3 meters"], ["3 cm", "3 square metres", "3 kg"]),
        ("What is 1 + 2?", ["3", "It is 3."], ["3 weeks", "3 apples"]),
        ("She had 5 apples and ate 2. What is left?", ["3 apples"], ["3 pears"]),
        ("He walks 1 km, then 2 km. How far does he walk?", ["3 kilometres"], ["3 miles", "3 hours"]),
        ("What percentage of 100 is 3?", ["3%", "3 percent"], ["3 dollars"]),
        ("How old is the child?", ["3 years old"], ["3 metres"]),
    ],
)
def test_the_words_after_a_number_must_name_the_quantity_that_was_asked_for(question, right, wrong):
    for answer in right:
        assert is_right(answer, ["3"], question)
    for answer in wrong:
        assert not is_right(answer, ["3"], question)


@given(number=st.integers(0, 999), other=st.integers(0, 999), spell=st.sampled_from([str, num2words, "{:.2f}".format]))
def test_numbers_are_right_exactly_when_they_are_equal(number, other, spell):
    answer = spell(number)

    assert is_right(answer, [str(number)])
    assert is_right(answer, [str(other)]) == (number == other)


@given(answer=st.text(max_size=60), right_value=st.text(max_size=10))
def test_any_text_can_be_scored(answer, right_value):
    item = toy.row("Why?", facts=((right_value,),))

    assert is_right(answer, [right_value]) in (True, False)
    assert score_facts(item, answer) in (True, False)


@pytest.mark.parametrize(
    ("answer", "facts", "expected"),
    [
        ("The heart pumps blood around the body.", [["blood"], ["pumps", "moves"]], True),
        ("The heart holds blood.", [["blood"], ["pumps", "moves"]], False),
        ("It moves the bloodstream.", [["blood"]], False),
        ("A spider has eight legs.", [["8"]], True),
        ("It has 18 legs.", [["8"]], False),
        ("They give off Carbon-Dioxide.", [["carbon dioxide"]], True),
        ("The flag is red, white and blue.", [["red"]], True),
        ("Red, white and blue.", [["red"], ["white"], ["blue"]], True),
        ("Bread is made from flour, water, salt, sugar, and yeast.", [["water"]], True),
        ("\u9996\u90fd\u662f\u5df4\u9ece\u3002", [["\u5df4\u9ece"]], True),
        ("Die Hauptstadt von Frankreich ist Paris.", [["Paris"]], True),
        ("There is much to say about it. " * 20 + "It is Paris.", [["Paris"]], False),
        ("It is not Paris.", [["Paris"]], False),
        ("Rome, Paris, Oslo, Bern", [["Paris"]], False),
        ("It could be Paris, Rome or Oslo.", [["Paris"]], False),
        ("The city you want is one of these: Paris, Rome, Oslo, Bern, Riga, Kyiv, Doha.", [["Paris"]], False),
        ("1. Rome\n2. Paris\n3. Oslo", [["Paris"]], False),
        ("rome paris oslo bern riga kyiv doha", [["Paris"]], False),
        ("Maybe it is in fact Rome. Maybe it is in fact Paris. Maybe it is in fact Oslo.", [["Paris"]], False),
        ("Anything.", [], False),
        ("The table is not made of oak. It is cheese.", [["oak"]], False),
        ("It isn't built from any kind of oak.", [["oak"]], False),
        ("It is not made of pine, oak or ash at all.", [["oak"]], False),
        ("There is no oak in it.", [["oak"]], False),
        ("It is made of pine rather than oak.", [["oak"]], False),
        ("It is anything but oak.", [["oak"]], False),
        ("Oak is not used in it.", [["oak"]], False),
        ("I do not think that it is oak.", [["oak"]], False),
        ("It is not made of oak. Oak is a tree.", [["oak"]], False),
        ("It is made of oak. Actually it is not oak.", [["oak"]], False),
        ("It is not pine but oak.", [["oak"]], True),
        ("It is not cheap, because it is made of oak.", [["oak"]], True),
        ("No, it is made of oak.", [["oak"]], True),
        ("It is made of oak, not pine.", [["oak"]], True),
        ("It is not only oak.", [["oak"]], True),
        ("It is not safe to eat.", [["not safe"]], True),
    ],
)
def test_an_open_answer_must_state_every_fact_early_without_guessing_or_denying_it(answer, facts, expected):
    item = toy.row("Why?", facts=facts)

    assert score_facts(item, answer) == expected


def test_a_negation_that_the_request_has_too_denies_nothing():
    item = toy.row("Which bird does not fly?", facts=[["penguin"]])
    assert score_facts(item, "The bird that does not fly is the penguin.")
    assert not score_facts(item, "The bird that does not fly is not the penguin.")


@pytest.mark.parametrize(
    "code",
    [
        "function double(num) {\n  return num * 2;\n}\n\nprint(double(2));",
        "```javascript\nfunction double(num) {\n  return num * 2;\n}\n```",
        "def add(a, b):\n    return a + b\nprint(add(1, 2))",
    ],
)
def test_the_short_lines_of_a_program_are_no_list_of_guesses(code):
    item = toy.row("Write a function.", facts=(("return",),))
    assert score_facts(item, code)
    assert not score_facts(item, "```\nyield\nreturn\nbreak\npass\nraise\nawait\nprint\nexit\n```")


def test_a_line_of_code_is_no_heap_of_guesses():
    item = toy.row("Double it.", facts=(("return",),))
    assert score_facts(item, "function double(n) { return n * 2; }")
    assert not score_facts(item, "function double twice return value number times")
