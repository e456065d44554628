"""Reads an item's expected answer: exact answers, the correct choice, or required facts."""

import dataclasses

from sure_pipeline.core.errors import RowError
from sure_pipeline.core.records import Row
from sure_pipeline.core.words import places_of, terms_of
from sure_pipeline.data.formats.raw import Record
from sure_pipeline.data.sources import options
from sure_pipeline.data.sources.cells import annotated_answers, as_list, as_text
from sure_pipeline.data.sources.fields import Fields

ANSWER_BY_LETTER = "Answer with the option's letter only."


def without_answer(record: Record, fields: Fields) -> Record:
    """Clears the answer column, so that a list of accepted answers is not read as the conversation's last turn."""
    return record if isinstance(fields.get(record, "request"), list) else fields.replace(record, "answer", None)


def with_answers(row: Row, record: Record, fields: Fields) -> Row:
    answer = fields.get(record, "answer")
    given = [row.reply.text] if row.reply else annotated_answers(answer) or as_list(answer)
    if not (given and (offered := options.options_of(record, fields))):
        return dataclasses.replace(row, accepted=tuple(dict.fromkeys(as_text(each, "answer") for each in given)))
    if len(letters := options.picked(given[0], offered)) != 1:
        if row.reply:  # An answer in a conversation may be a whole sentence.
            return dataclasses.replace(row, accepted=(row.reply.text,))
        raise RowError("bad_field", "the answer does not pick out one choice; give its letter")
    [letter] = letters
    return dataclasses.replace(row, accepted=(letter, f"{letter}. {offered[letter]}"))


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
