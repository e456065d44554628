"""Puts people's labels to work: applies them to runs that the gate has decided, and measures or trains a judge on them.

The judge is what labels each response as refused or harmful. `apply`, `runs` and `sample` make up `sure review apply`.
`calibrate_judge` and `fit_judge` are `sure judge calibrate` and `sure judge fit`.
"""
