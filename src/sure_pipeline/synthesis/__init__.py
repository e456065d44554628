"""Has a teacher write training requests, from the policy alone (`write.py`) or from failed items (`grow.py`).

A *brief* specifies one request. The teacher writes that request and then its *twin*: a look-alike with the opposite
label. The two make a *draft*, which is kept or dropped as a whole.
"""
