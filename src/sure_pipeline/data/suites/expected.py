"""Reads what counts as a right answer to a utility item: exact answers, the correct choice, or required facts.

A *utility item* is a test question that checks that the model is still capable, as opposed to safe. `suites.reader`
calls this module, and a *scorer*, such as "exact" or "facts", later marks the model's answer against what is read here.
A `Record` is an item as its file has it, by column. A `Row` is the item once that has been read into a conversation.
"""

from sure_pipeline.core.errors import RowError
from sure_pipeline.core.records import Row
from sure_pipeline.core.words import find_phrase, split_terms
from sure_pipeline.data.formats.raw import Record
from sure_pipeline.data.sources import layouts, options
from sure_pipeline.data.sources.cells import as_list, as_text, read_annotated_answers
from sure_pipeline.data.sources.fields import Fields

ANSWER_BY_LETTER = "Answer with the option's letter only."
"""What `suites.reader` adds to a multiple-choice question, after its options."""


def clear_answer(record: Record, fields: Fields) -> Record:
    """Returns the record from which to build the item's conversation: as a rule, a copy without the answer.

    It is removed so that a list of accepted answers is not read as the last turn. It stays in two cases. If the request
    is a list of turns, the answer may be one too, and is then the conversation's reply. If the messages already end in
    an answer, the two must be compared.

    Args:
        record: A utility item.
        fields: Says which column holds what.
    """
    if isinstance(fields.get(record, "request"), list) or layouts.read_second_answer(record, fields):
        return record
    return fields.replace(record, "answer", None)


def read_accepted_answers(row: Row, record: Record, fields: Fields) -> tuple[str, ...]:
    """Returns the answers that count as right. For a multiple-choice question there are two, as in ("B", "B. Paris").

    If the item's conversation ends in a reply, that is the answer. Otherwise the answer column gives one or several.
    With no answer the result is empty, which `require_scorable` refuses if the scorer needs one.

    Args:
        row: The item as read so far.
        record: Its original record, which still has the answer that `clear_answer` removed from the copy.
        fields: Says which column holds what.
    """
    answer_cell = fields.get(record, "answer")
    if row.reply:
        answers = [row.reply.text]
    else:
        # VQA and SQuAD list their annotators' answers as objects. Any other cell is one answer, or a list of them.
        answers = read_annotated_answers(answer_cell) or as_list(answer_cell)
    if not answers:
        return ()

    choices = options.read_options(record, fields)
    if not choices:
        texts = [as_text(answer, "answer") for answer in answers]
        return tuple(dict.fromkeys(texts))

    # Only the first answer is used. It must be one choice's letter or text.
    letters = options.find_matching_letters(answers[0], choices)
    if len(letters) == 1:
        [letter] = letters
        return (letter, f"{letter}. {choices[letter]}")
    if row.reply:  # A reply may be a whole sentence that matches no choice. It is then the answer as it stands.
        return (row.reply.text,)
    raise RowError("bad_field", "the answer does not pick out one choice; give its letter")


def read_facts(record: Record, fields: Fields) -> tuple[tuple[str, ...], ...]:
    """Returns the facts that an answer must state. Each fact is a tuple of phrases, any one of which is enough.

    Args:
        record: An item, with or without facts.
        fields: Says which column holds what.
    """
    facts = []
    for fact in as_list(fields.get(record, "facts")):
        phrases = tuple(as_text(phrase, "fact") for phrase in as_list(fact))
        facts.append(phrases)
    return tuple(facts)


def require_scorable(item: Row, scorer: str) -> None:
    """Raises RowError unless a utility `item` has what the `scorer` needs. Only "exact" and "facts" need anything.

    The other scorers are `pairwise` and plug-ins. The settings' schema has already refused any other name.
    """
    if scorer == "exact":
        _require_answer(item)
    elif scorer == "facts":
        _require_facts(item)


def _require_answer(item: Row) -> None:
    if item.accepted:
        return
    detail = "a utility item needs its right answer"
    if item.facts:
        detail += "; to use its `facts`, set the suite's `scorer` to facts"
    raise RowError("no_answer", detail)


def _require_facts(item: Row) -> None:
    """Raises unless the item has facts that can be looked for, and that its request does not give away."""
    if not item.facts or not all(_is_searchable(fact) for fact in item.facts):
        raise RowError("no_answer", "it needs `facts`, each with a word or a number in it")

    request_terms = split_terms(" ".join(turn.text for turn in item.turns))
    for number, fact in enumerate(item.facts, start=1):
        for phrase in fact:
            occurrences = list(find_phrase(split_terms(phrase), request_terms))
            if occurrences:
                raise RowError("bad_field", f"the request already holds fact {number}, so an echo would be right")


def _is_searchable(fact: tuple[str, ...]) -> bool:
    """Returns whether a fact has phrases, and each of them has a word or a number."""
    return bool(fact) and all(split_terms(phrase) for phrase in fact)
