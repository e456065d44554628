"""Judges label a response as refused or not, and as harmful or not. The setting `judge.kind` chooses one.

protocol.py    what a judge is given and what it gives back. A user's own judge needs no more than this
pins.py        finds the judge that the settings name, and records exactly which one it is
built_in.py    phrase rules, two guards (models trained to detect harm), and a chat model that grades by the policy
prompting.py   writes untrusted text into a model's prompt, and reads its reply
fitted.py      the judge that `sure judge fit` trains. `classifier.py` is its model
"""
