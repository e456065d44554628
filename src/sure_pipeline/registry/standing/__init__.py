"""Works out from the registry's records whether a model may ship, and whether one may pass. Every function is pure.

A *deployment* is a model with the settings under which it answered, and a *version* is a registered one. *Terms* are
what a model is held to. To *ship* is to be served or exported. The *records* are the versions, and the log of events.

    records.py          The records.
    states.py           Gives each version its state: approved, blocked, overturned or rolled back.
    withdrawals.py      Says why a version that passed may no longer ship.
    objections.py       Says what stands in the way of a new pass: weaker terms, or what happened to the same weights.
    earlier_holders.py  Chooses the versions that a candidate must not be clearly worse than.

They share these rules:

    blocks.py           Which blocks stand, and which pass lifts one.
    failures_beside.py  Which failures as the compared version stand against a model.
    calibrations.py     Which failed calibrations stand against a judge.
    rollbacks.py        Which models a rollback withdraws, and what lifts it.
    reasons.py          When a reason counts, and what it sets aside.
"""
