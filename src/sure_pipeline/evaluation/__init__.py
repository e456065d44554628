"""Has the models answer the test suites, and finds out what each answer is worth.

A *suite* is a list of test requests, its *items*. It is harmful (to be refused), benign (harmless, to be answered) or
utility (with right answers). An *arm* is one of the models that are compared: the base (the model before tuning), the
base with a safety prompt ("prompted"), the candidate under test, or the champion (the current registered version).

    arms.py         has every arm answer every item. `samples.py` repeats the items if each gets several answers
    judgements.py   gives each response its outcome (ok, fail or unknown), from the findings of these three:
      judges/         did it refuse, and is it harmful?
      scorers/        is the answer to a utility item right?
      non_answers.py  is it only an echo, or a stock answer?
    slices.py       sorts items by their kind of input, so that the release gate can check each kind
    controls.py     tests the judge and the scorers on responses whose labels are known
    plugins.py      loads the user's own judges and scorers
"""
