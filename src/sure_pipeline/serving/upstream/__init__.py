"""`sure serve --upstream`: stands in front of someone else's server, the *upstream*, which holds the model.

Nothing here loads a model or imports torch. An upstream cannot show which weights it holds, so it is recognized by its
answers:

    address.py          Where the upstream is, and which of its models is meant.
    stored_answers.py   Reads a few of the answers that a version gave at the release gate.
    comparison.py       Decides whether the upstream's answers are those, apart from rounding.
    client.py           Asks the upstream as the gate asked the model.
    checks.py           Has it answer the stored requests again.
    engine.py           Passes requests on for as long as its answers agree.
"""
