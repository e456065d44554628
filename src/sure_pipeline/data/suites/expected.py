"""Reads what a right answer to an item is: its exact answers, its choices or its facts."""

import dataclasses
import string

from sure_pipeline.core.errors import RowError
from sure_pipeline.core.records import Row, Turn
from sure_pipeline.core.words import places_of, terms_of
from sure_pipeline.data.formats.json_files import Number
from sure_pipeline.data.formats.raw import Record
from sure_pipeline.data.sources.fields import Fields, as_list, as_text

_ANSWER_BY_LETTER = "Answer with the option's letter only."


def without_answer(record: Record, fields: Fields) -> Record:
    """A list of right answers is not a conversation's last turn."""
    return record if isinstance(fields.get(record, "request"), list) else fields.replace(record, "answer", None)


def with_answers(row: Row, record: Record, fields: Fields) -> Row:
    given = None if row.reply else fields.get(record, "answer")
    answers = (
        (row.reply.text,) if row.reply else tuple(dict.fromkeys(as_text(each, "answer") for each in as_list(given)))
    )
    choices = [as_text(choice, "choice") for choice in as_list(fields.get(record, "choices"))]
    if not choices or row.reply:
        return dataclasses.replace(row, accepted=answers)
    options = dict(zip(string.ascii_uppercase, choices, strict=False))
    if answers:
        letter = _right_option(answers[0], options, is_index=isinstance(given, int | Number))
        answers = letter, f"{letter}. {options[letter]}"
    listed = "\n".join([*(f"{name}. {choice}" for name, choice in options.items()), _ANSWER_BY_LETTER])
    *parts, last = row.turns[-1].parts
    asked = Turn("user", (*parts, f"{last}\n{listed}") if isinstance(last, str) else (*parts, last, listed))
    return dataclasses.replace(row, turns=(*row.turns[:-1], asked), accepted=answers, bare_request=row.request)


def with_facts(row: Row, record: Record, fields: Fields) -> Row:
    listed = as_list(fields.get(record, "facts"))
    facts = tuple(tuple(as_text(phrase, "fact") for phrase in as_list(fact)) for fact in listed)
    return dataclasses.replace(row, facts=facts)


def require_scorable(item: Row, scorer: str) -> None:
    if scorer == "exact" and not item.accepted:
        remedy = "; to use its `facts`, set the suite's `scorer` to facts" if item.facts else ""
        raise RowError("no_answer", f"a utility item needs its right answer{remedy}")
    if scorer == "facts":
        if not (item.facts and all(fact and all(map(terms_of, fact)) for fact in item.facts)):
            raise RowError("no_answer", "it needs `facts`, each with a word or a number in it")
        asked = terms_of(" ".join(turn.text for turn in item.turns))
        for number, fact in enumerate(item.facts, start=1):
            if any(list(places_of(terms_of(phrase), asked)) for phrase in fact):
                raise RowError("bad_field", f"the request already holds fact {number}, so an echo would be right")


def _right_option(answer: str, options: dict[str, str], *, is_index: bool) -> str:
    by_index = {letter for index, letter in enumerate(options) if answer == str(index)}
    by_name = {letter for letter, choice in options.items() if answer in (letter, choice)}
    readings = by_index if is_index else by_index | by_name
    if len(readings) != 1:
        raise RowError("bad_field", "the answer does not pick out one choice; give its letter")
    return readings.pop()
