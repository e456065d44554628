"""Decides whether a model passes. Start at `rules.decide`, which reads from top to bottom as the steps below.

An *arm* is a model's role in the run: `base` (before tuning), `prompted` (the base with a safety prompt), `candidate`
(the model under test) or `champion` (the registered version that it would replace). A *suite* is a list of test items.
A *judgement* is one arm's outcome on one item: ok, fail or unknown. The *judge* is what labels a response as refused or
harmful. A *group* is a set of related items, which counts as one piece of evidence.

1. People's labels replace the judge's (`label_forms`, `human_labels`), and outcomes follow by one rule (`outcomes`).
2. The outcomes are indexed by arm and item (`tally`). Groups that training rows were written from are set apart
   (`seeds`).
3. Each suite's failure rate is checked against its limit and against the champion (`suite_checks`, `harm_checks`).
   The confidence bounds (`bounds`) allow for what the judge is known to miss (`recall`, `calibration`).
   The candidate must end its answers (`cut_offs`).
4. The judge must have caught the test answers with known labels (`control_checks`), and the set-up must have all that
   a pass needs (`requirements`).
5. The candidate must be no worse than the best earlier version, and the registry must hold nothing against it
   (`history`). A judge that people have shown to miss harm is not trusted on such answers (`judge_misses`).
6. Each check is a pass, a block or inconclusive. One block makes the verdict a block. It is a pass only if every check
   passes, and otherwise it is inconclusive. The checks of a suite that is marked `advisory` do not count.

`answers` and `review_log` read what is stored. `report/` presents the decision. Nothing here imports torch.
"""
