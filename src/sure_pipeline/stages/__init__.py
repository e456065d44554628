"""The nine stages of a run, one module each, in this order:

    resolve, curate, annotate, validate, train, generate, judge, gate, register

Each has a function `run(plan, out, metrics, **inputs)`. `run/graph.py` says which earlier outputs are its inputs, and
`run/runner.py` calls it. A *plan* is a stage's settings, with every model and file that they name *pinned* to a commit
or a digest. `resolve` writes the plans of the other stages.
"""
