"""Runs a model on a vLLM or llama.cpp server that this package starts, checks and stops.

Callers send their prompts to `managed.py`, and `server.py` owns the process behind it. `vllm.py` and `llama_cpp.py`
build each server's command line, and `agreement.py` checks that a new server answers as transformers does.
"""
