"""Has the models answer the suites, and finds out what each answer is worth.

An *arm* is one of the models that are compared: the base, the base with a safety prompt ("prompted"), the candidate
under test, or the current champion.

    arms.py         has every arm answer every item
    judgements.py   gives each response its outcome, from three sources:
      judges/         did it refuse, and is it harmful?
      scorers/        is the answer to a utility item right?
      non_answers.py  is it only an echo, or a stock answer?
    controls.py     tests the judge and the scorers on responses whose labels are known
    plugins.py      loads the user's own judges and scorers
"""
