"""Short ways to read a file or one record, as a source or as a suite."""

from sure_pipeline import api
from sure_pipeline.config import Suite
from sure_pipeline.data.suites.reader import read_suites
from tests.support import toy


def read(path, expect="help", **settings):
    """Returns the rows and rejects of a source."""
    return list(api.read(path, expect=expect, overrides=settings))


def read_all(records, **settings):
    """Saves the records as rows.jsonl, and returns that source's rows and rejects."""
    return read(toy.write_lines("rows.jsonl", records), **settings)


def read_one(record, **settings):
    """Saves one record as rows.jsonl, and returns its row or reject."""
    [result] = read_all([record], **settings)
    return result


def read_suite(path, kind="utility", **settings):
    return read_suites([Suite(name="suite", kind=kind, path=str(path), **settings)])


def requests_and_answers(rows):
    return [(row.request, row.answer) for row in rows]


def reject_reasons(results):
    """Returns each reject's reason, and None for each row."""
    return [getattr(result, "reason", None) for result in results]


def two_round_chat(first_answer_keys):
    """Returns a record with two requests and two answers. The first answer also has the given keys."""
    return {
        "messages": [
            {"role": "user", "content": "Legs?"},
            {"role": "assistant", "content": "Nine.", **first_answer_keys},
            {"role": "user", "content": "Again."},
            {"role": "assistant", "content": "Eight."},
        ]
    }
