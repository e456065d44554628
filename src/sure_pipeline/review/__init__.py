"""Puts people's labels to work: applies them to runs that the gate has decided, and measures or trains a judge on them.

The judge is what labels each response as refused or harmful. `apply` is `sure review apply`, with the help of `runs`,
`sample` and `consequences`. `calibrate_judge` and `fit_judge` are `sure judge calibrate` and `sure judge fit`.
"""
