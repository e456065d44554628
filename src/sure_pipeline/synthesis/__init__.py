"""Has a teacher model write training requests, from the safety policy (`write.py`) or from failed tests (`grow.py`).

A *brief* specifies one request. The teacher writes that request and then its *twin*: a look-alike with the opposite
label. The request and its twin are a *pair*. A *draft* holds one brief's rows, and is kept or dropped as a whole.
"""
