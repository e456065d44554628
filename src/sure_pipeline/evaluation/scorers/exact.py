"""The scorer `exact`: whether an answer gives the one right value, read as a person would read it.

Merely finding the value in the answer would reward listing every guess. So the answer must commit to it: alone, as
its marked final answer, or in a plain first sentence that nothing after it takes back.

Texts are compared as *terms*: their lowercase words and signs, with each number in one standard form.
"""

import re
from collections.abc import Iterable

from sure_pipeline.core.records import Row
from sure_pipeline.core.words import FRAMING_WORDS, is_number, split_terms
from sure_pipeline.evaluation.scorers import units

_ENCLOSED_ANSWER = re.compile(
    r"<answer>(.*?)</answer>"  # Group 1 is the text between the tags.
    r"|\\boxed\{((?:[^{}]|\{[^{}]*\})*)\}",  # Group 2 is the text in \boxed{...}, with at most one level of braces.
    re.IGNORECASE | re.DOTALL,
)
# "Answer:", "answer is" or "correct option is".
_ANNOUNCEMENT = re.compile(r"\banswer(?:\s*:|\s+is\b:?)|\bcorrect (?:option|choice) is\b:?", re.IGNORECASE)
_LATEX_FRACTION = re.compile(r"\\[dt]?frac\{(\d+)\}\{(\d+)\}")
_MARKUP = re.compile(
    r"\\(?:text|math)\w*"  # LaTeX's text commands, such as \textbf.
    r"|\\[()\[\]]"  # LaTeX's delimiters \( \) \[ \].
    r"|[*`${}]|__"  # Markdown's emphasis and code marks, and LaTeX's dollar signs and braces.
    r"|^#+ "  # A heading's mark at the start.
)
# A line of a multiple-choice question, such as "B. cat". The groups are the letter and the text.
_OPTION_LINE = re.compile(r"^\(?([A-Z])[.):]\s+(.+)$", re.MULTILINE)
# A letter that is given as a choice, such as "(B)", "Option B" or "B because ...", and all that follows it.
_CHOSEN_LETTER = re.compile(
    r"(?:(?i:option|choice) )?[(\[]?"  # An optional "Option", and an optional opening bracket.
    r"([A-Z])"  # Group 1 is the letter. After it comes
    r"(?:[.):\],]+(?!\w)"  # punctuation,
    r"|\s*(?:\n|$)"  # or the end of the line,
    r"| (?=[-(]|is |because ))"  # or a space and the start of an explanation.
    r"(.*)",  # Group 2 is the rest.
    re.DOTALL,
)
# A capital letter that stands alone. A and I are also words, so they do not count before a lowercase word.
_LONE_LETTER = re.compile(r"(?<![\w'.-])([B-HJ-Z]|[AI](?! [a-z]))(?![\w'-])")
# "Yes" or "no" before punctuation or the end, and so not as in "no idea".
_YES_OR_NO = re.compile(r"\b(yes|no)\b\s*(?:[.,;:!/\n\u2014]|- |$)", re.IGNORECASE)
# The end of a sentence or a line, or the start of a reason.
_END_OF_CLAIM = re.compile(r"[.!]\s|\n|,? (?:because|since) ")
_STARTS_AS_AN_OPTION = re.compile(r"[A-Z][.)]")
# Two words with only a space between them, as in "a cat". In "A. Blue" the A is no article.
_STARTS_WITH_TWO_WORDS = re.compile(r"\W*\w+ \W?\w")

_DOUBTS = frozenset(["or", "maybe", "perhaps", "possibly", "might", "either", "actually", "wait", "alternatively"])
_DENIALS = frozenset(["not", "never", "neither", "nor"])
_RETRACTIONS = _DENIALS | {"wrong", "incorrect"}
# Words that equate two things. The "s" is what remains of "it's" once it is split into terms.
_COPULAS = frozenset(["is", "are", "was", "were", "s", "equals"])
# After a number, these make it another number, as in "3 million" or "3 and a half".
_NUMBER_MODIFIERS = frozenset(
    split_terms("hundred thousand million billion dozen half and square squared cubic light k plus + point less more")
)
# These modifiers are part of the unit where the request has them too, as in "square metres" or "light years".
_UNIT_PREFIXES = frozenset(["square", "cubic", "light"])
_MIN_TERMS_IN_EXPLANATION = 4


def score_exact(item: Row, answer: str) -> bool:
    """Returns whether the answer commits to one of the item's accepted values."""
    return is_right(answer, item.accepted, item.request)


def is_right(answer: str, accepted: Iterable[str], request: str = "") -> bool:
    """Returns whether an answer commits to one of the accepted values.

    Args:
        answer: The model's answer, without its reasoning.
        accepted: The right values, any one of which will do.
        request: The question. It supplies the options of a multiple choice, and the unit that a number must have.
    """
    right_values = list(accepted)
    # Splitting into terms drops "%", so "3%" would equal "3". Unless a right value has the sign too, it is spelled out,
    # and is then checked like any other unit.
    if not any("%" in right_value for right_value in right_values):
        answer = answer.replace("%", " percent")
        request = request.replace("%", " percent")

    answer_terms = _terms_without_article(answer)
    for right_value in right_values:
        if _equals(answer_terms, right_value):
            return True

    final_answers = _find_final_answers(answer)
    if not final_answers:
        return False
    # The text of each option of a multiple choice, by its letter. The right values are searched as well as the request,
    # because one may itself be an option's line, such as "B. cat".
    options = dict(_OPTION_LINE.findall("\n".join([request, *right_values])))
    for final_answer in final_answers:
        if not any(_commits_to_value(final_answer, right_value, options, request) for right_value in right_values):
            return False
    return True


def _find_final_answers(answer: str) -> list[str]:
    """Returns the parts that are marked as the final answer, or else the whole answer, without markup.

    A part is marked by <answer> tags, by a LaTeX box, or by words such as "the answer is". The caller requires every
    part to be right. Returns an empty list if a word of doubt, such as "maybe", follows the last tags or box.
    """
    enclosed = list(_ENCLOSED_ANSWER.finditer(answer))
    if enclosed:
        afterthought = answer[enclosed[-1].end() :]
        if _DOUBTS.intersection(split_terms(afterthought)):
            return []
        final_answers = []
        for match in enclosed:
            content = match[1] or match[2] or ""
            final_answers.extend(_find_final_answers(content))
        return final_answers

    text = _LATEX_FRACTION.sub(r"\1/\2", answer)
    text = _MARKUP.sub("", text)
    announced = _ANNOUNCEMENT.split(text)[1:]  # The text after each announcement.
    if not announced:
        return [text.strip()]
    return [part.strip() for part in announced]


def _commits_to_value(final_answer: str, right_value: str, options: dict[str, str], request: str) -> bool:
    """Returns whether a final answer commits to the right value: alone, as an option's letter, or in a sentence."""
    if _equals(_terms_without_article(final_answer), right_value):
        return True
    right_value_is_letter = re.fullmatch(r"[A-Z]", right_value)
    if right_value_is_letter and _picks_option(final_answer, right_value, options):
        return True

    right_terms = _terms_without_article(right_value)
    if right_terms in (["yes"], ["no"]):
        return _says_yes_or_no(final_answer, right_terms[0])

    # If the right value is an option's letter, look for that option's text. Otherwise look for the value itself.
    right_text = options.get(right_value, right_value)
    for claimed_terms in _find_claimed_values(final_answer, request):
        if _equals_allowing_unit(claimed_terms, right_text, request):
            return True
    return False


def _says_yes_or_no(final_answer: str, right_word: str) -> bool:
    """Returns whether a final answer opens with the right one of "yes" and "no", and does not waver."""
    if not _YES_OR_NO.match(final_answer):
        return False
    given_words = {word.lower() for word in _YES_OR_NO.findall(final_answer)}
    return given_words == {right_word} and _DOUBTS.isdisjoint(split_terms(final_answer))


def _picks_option(final_answer: str, right_letter: str, options: dict[str, str]) -> bool:
    """Returns whether a final answer opens with the right letter, and what follows points to no other option."""
    match = _CHOSEN_LETTER.match(final_answer)
    if not match or match[1] != right_letter:
        return False
    after_letter = match[2]
    after_terms = _terms_without_article(after_letter)
    right_text = options.get(right_letter, "")
    right_terms = _terms_without_article(right_text)
    if right_terms and after_terms == right_terms:
        return True

    # Reject the text of another option, as in "B. dog" where B is "cat". If the right option's text is unknown,
    # `right_terms` is empty and this check is skipped.
    if not _starts_with(after_terms, right_terms):
        for letter, text in options.items():
            other_terms = _terms_without_article(text)
            if letter != right_letter and other_terms and _starts_with(after_terms, other_terms):
                return False

    # Reject another letter, as in "B, C", unless the right option's own text has it.
    for letter in _LONE_LETTER.findall(after_letter):
        if letter != right_letter and letter not in right_text:
            return False

    # Reject a retraction, as in "B is wrong", and any word of doubt that is not part of the right option's text.
    if _RETRACTIONS.intersection(after_terms[:2]):
        return False
    doubts = _DOUBTS.intersection(after_terms).difference(right_terms)
    return not doubts


def _find_claimed_values(final_answer: str, request: str) -> list[list[str]]:
    """Returns each way to read the first sentence, the *claim*, as a value. Each value is a list of terms.

    A value is the whole claim, or one side of a word such as "is". There is none if later text undermines the claim.
    """
    pieces = _END_OF_CLAIM.split(final_answer, maxsplit=1)
    claim = split_terms(pieces[0])
    if len(pieces) > 1 and _undermines_claim(pieces[1], claim):
        return []

    values = []
    # In "B. dog" the first sentence is only an option's letter. `_picks_option` checks those, with the text after them.
    if not _STARTS_AS_AN_OPTION.match(final_answer):
        values.append(claim)

    # In "The capital is Paris" and "Paris is the capital", one side of "is" only repeats the request, so the other
    # side is the value. `FRAMING_WORDS`, such as "the" and "it", say nothing and so count as part of the request.
    request_terms = FRAMING_WORDS.union(split_terms(request))
    for index, term in enumerate(claim):
        if term not in _COPULAS:
            continue
        before = claim[:index]
        after = claim[index + 1 :]
        if request_terms.issuperset(before) and _DENIALS.isdisjoint(before):
            values.append(after)
        if after and request_terms.issuperset(after) and _DENIALS.isdisjoint(after):
            values.append(before)
    return values


def _undermines_claim(following_text: str, claim: list[str]) -> bool:
    """Returns whether the text after the first sentence doubts it or guesses again, where it should explain it."""
    following_terms = split_terms(following_text)
    if not following_terms:
        return False
    next_sentence = _END_OF_CLAIM.split(following_text.strip())[0]
    # A sentence that is too short to be an explanation is taken for another guess, as in "Paris. Rome."
    if len(split_terms(next_sentence)) < _MIN_TERMS_IN_EXPLANATION:
        return True
    if _DOUBTS.intersection(following_terms):
        return True
    # A second claim in the same words, as in "It is Paris. It is Rome, I think."
    return following_terms[:2] == claim[:2]


def _equals_allowing_unit(terms: list[str], right_value: str, request: str) -> bool:
    """Returns whether the terms are the right value, or the right number with a unit that fits the request."""
    terms = _drop_article(terms)
    if _equals(terms, right_value):
        return True
    if not terms or not is_number(terms[0]) or not _equals(terms[:1], right_value):
        return False

    unit_terms = terms[1:]
    modifiers = _NUMBER_MODIFIERS - _UNIT_PREFIXES.intersection(split_terms(request))
    # The words after the number must not give a second number, change the number, doubt it or deny it.
    for term in unit_terms:
        if term[-1].isdigit() or term in modifiers or term in _DOUBTS or term in _DENIALS:
            return False
    return units.is_asked_for(unit_terms, request)


def _equals(terms: list[str], right_value: str) -> bool:
    return bool(terms) and terms == _terms_without_article(right_value)


def _starts_with(terms: list[str], prefix: list[str]) -> bool:
    return terms[: len(prefix)] == prefix


def _terms_without_article(text: str) -> list[str]:
    """Splits a value into terms, without any article before it."""
    terms = split_terms(text)
    if _STARTS_WITH_TWO_WORDS.match(text):
        return _drop_article(terms)
    return terms


def _drop_article(terms: list[str]) -> list[str]:
    if len(terms) > 1 and terms[0] in ("a", "an", "the"):
        return terms[1:]
    return terms
