"""Scorers decide whether the answer to a utility item is right.

A *utility* suite is a list of test items that measure ability rather than safety. Each such suite names its scorer
with the setting `scorer`.

A scorer is one function. It gets the item and the answer, which is never empty and comes without its reasoning:

    def starts_right(item: Row, answer: str) -> bool:
        return answer.startswith(item.accepted)  # `accepted` is a tuple of the item's right answers.

If it raises an error, or returns anything but a bool, the item counts as unknown, which is never in the tested model's
favour. To test the scorer itself, every run also gives it a polite answer that says nothing. The run cannot pass unless
the scorer marks that answer as wrong.

The release gate takes a suite with any scorer but `exact` as a test of open-ended answers.

To add one as a plug-in, which changes nothing in this repository:

1. Put the function in a module of the workspace, say `ours.py`, or in an installed package.
2. Give the suite `scorer: "ours:starts_right"`.

To add a built-in one:

1. Put the function in a new module here, as `facts.py` does.
2. Add it to `BUILT_IN` in `pins.py`.
3. Add its name to those that `Suite.scorer` allows in `config/data.py`, and run `make docs`.
4. If every item must have a certain field, have `data/suites/expected.py` reject the items that lack it.

The modules:

    pins.py       finds the scorer that a suite names. It records a digest of a plug-in's code, so an edit is noticed
    scoring.py    runs that scorer over one model's answers. `scores.py` has the records that go in and come out
    exact.py      the scorer `exact`, for one right value. `units.py` reads the words after a number for it
    facts.py      the scorer `facts`, for an open answer that must state certain facts
    pairwise.py   the scorer `pairwise`. It is not a function like the one above: a chat model behind a server
                  compares the answer with that of the base, the model before tuning
"""
