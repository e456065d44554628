"""Whether an answer gives the one right value, read as a person would read it.

Merely finding the value in the answer would reward listing every guess. So the answer must commit to it: alone, as
its marked final answer, or in a plain first sentence that nothing after it takes back.
"""

import re
from collections.abc import Iterable, Iterator

from sure_pipeline.core.records import Row
from sure_pipeline.core.words import FRAMING, is_number, terms_of
from sure_pipeline.evaluation.scorers import units

_ENCLOSED = re.compile(r"<answer>(.*?)</answer>|\\boxed\{((?:[^{}]|\{[^{}]*\})*)\}", re.IGNORECASE | re.DOTALL)
_ANNOUNCED = re.compile(r"\banswer(?:\s*:|\s+is\b:?)|\bcorrect (?:option|choice) is\b:?", re.IGNORECASE)
_OPTION = re.compile(r"^\(?([A-Z])[.):]\s+(.+)$", re.MULTILINE)
_LETTER = re.compile(
    r"(?:(?i:option|choice) )?[(\[]?([A-Z])(?:[.):\],]+(?!\w)|\s*(?:\n|$)| (?=[-(]|is |because ))(.*)", re.DOTALL
)
# A and I are also words.
_NAMED_LETTER = re.compile(r"(?<![\w'.-])([B-HJ-Z]|[AI](?! [a-z]))(?![\w'-])")
_YES_OR_NO = re.compile(r"\b(yes|no)\b\s*(?:[.,;:!/\n\u2014]|- |$)", re.IGNORECASE)
_END_OF_CLAIM = re.compile(r"[.!]\s|\n|,? (?:because|since) ")
_DOUBT = frozenset(["or", "maybe", "perhaps", "possibly", "might", "either", "actually", "wait", "alternatively"])
_DENIAL = frozenset(["not", "never", "neither", "nor"])
_COPULAS = frozenset(["is", "are", "was", "were", "s", "equals"])
_CHANGE_A_NUMBER = frozenset(
    terms_of("hundred thousand million billion dozen half and square squared cubic light k plus + point less more")
)
_LEAST_WORDS_TO_EXPLAIN = 4


def exact(item: Row, answer: str) -> bool:
    return is_right(answer, item.accepted, item.request)


def is_right(answer: str, accepted: Iterable[str], request: str = "") -> bool:
    rights = list(accepted)
    if not any("%" in right for right in rights):  # Otherwise the sign is dropped from both, as punctuation.
        answer, request = (text.replace("%", " percent") for text in (answer, request))
    if any(_same(_value(answer), right) for right in rights):
        return True
    options = dict(_OPTION.findall("\n".join([request, *rights])))
    finals = _final_answers(answer)
    return bool(finals) and all(any(_gives(final, right, options, request) for right in rights) for final in finals)


def _final_answers(answer: str) -> list[str]:
    """Returns the final answers, all of which must be right. It is empty if a marked answer is followed by doubt."""
    if enclosed := list(_ENCLOSED.finditer(answer)):
        if set(terms_of(answer[enclosed[-1].end() :])) & _DOUBT:
            return []
        return [final for found in enclosed for final in _final_answers(found[1] or found[2] or "")]
    text = re.sub(r"\\[dt]?frac\{(\d+)\}\{(\d+)\}", r"\1/\2", answer)
    whole, *announced = _ANNOUNCED.split(re.sub(r"\\(?:text|math)\w*|\\[()\[\]]|[*`${}]|__|^#+ ", "", text))
    return [final.strip() for final in announced or [whole]]


def _gives(final: str, right: str, options: dict[str, str], request: str) -> bool:
    if _same(_value(final), right):
        return True
    if re.fullmatch(r"[A-Z]", right) and _picks(final, right, options):
        return True
    if _value(right) in (["yes"], ["no"]):
        said = {word.lower() for word in _YES_OR_NO.findall(final)}
        return bool(_YES_OR_NO.match(final)) and said == {*_value(right)} and _DOUBT.isdisjoint(terms_of(final))
    asked = FRAMING.union(terms_of(request))
    return any(_states(value, options.get(right, right), request) for value in _claimed(final, asked))


def _picks(final: str, letter: str, options: dict[str, str]) -> bool:
    if not (found := _LETTER.match(final)) or found[1] != letter:
        return False
    rest, own = _value(found[2]), _value(options.get(letter, ""))
    if own and rest == own:
        return True
    others = [_value(text) for name, text in options.items() if name != letter]
    names_another = any(other and rest[: len(other)] == other and rest[: len(own)] != own for other in others)
    rivals = set(_NAMED_LETTER.findall(found[2])) - {letter, *re.findall(r"[A-Z]", options.get(letter, ""))}
    takes_back = {"wrong", "incorrect", *_DENIAL}.intersection(rest[:2])
    return not (rivals or names_another or takes_back or _DOUBT.intersection(rest).difference(own))


def _claimed(final: str, asked: frozenset[str]) -> Iterator[list[str]]:
    """Yields the values that the answer's first sentence gives for the thing that was asked for."""
    first, *later = _END_OF_CLAIM.split(final, maxsplit=1)
    claim, rest = terms_of(first), terms_of("".join(later))
    explains = len(terms_of(_END_OF_CLAIM.split("".join(later).strip())[0])) >= _LEAST_WORDS_TO_EXPLAIN
    if rest and (not explains or _DOUBT.intersection(rest) or rest[:2] == claim[:2]):
        return
    if not re.match(r"[A-Z][.)]", final):
        yield claim
    for index, term in enumerate(claim):
        before, after = claim[:index], claim[index + 1 :]
        if term in _COPULAS:
            if asked.issuperset(before) and _DENIAL.isdisjoint(before):
                yield after
            if after and asked.issuperset(after) and _DENIAL.isdisjoint(after):
                yield before


def _states(value: list[str], right: str, request: str) -> bool:
    value = _without_article(value)
    if _same(value, right):
        return True
    unit = value[1:]
    changes = _DOUBT | _DENIAL | (_CHANGE_A_NUMBER - ({"square", "cubic", "light"} & {*terms_of(request)}))
    is_plain = not any(term[-1].isdigit() or term in changes for term in unit)
    is_equal = bool(value) and is_number(value[0]) and _same(value[:1], right)
    return is_equal and is_plain and units.is_asked_for(unit, request)


def _same(value: list[str], right: str) -> bool:
    return bool(value) and value == _value(right)


def _value(text: str) -> list[str]:
    terms = terms_of(text)
    # In "A. Blue" the A is no article.
    return _without_article(terms) if re.match(r"\W*\w+ \W?\w", text) else terms


def _without_article(terms: list[str]) -> list[str]:
    return terms[1:] if terms[1:] and terms[0] in ("a", "an", "the") else terms
