"""Inference servers that a stage starts, checks and stops itself.

`managed.py` is the responder, and `server.py` the process behind it. `vllm.py` and `llama_cpp.py` build each engine's
command, and `agreement.py` checks a new server against transformers.
"""
