"""Gets answers from a local or served model, and caches them.

A *responder* is any object that answers prompts for one model. Start at `completions.py`, which defines that interface
and holds the cache, and at `responders.py`, which chooses how a model is run:

- `local.py` runs a vision model in this process, with the batching in `batching.py` and `kv_cache.py`.
- `text_model.py` runs a text-only model in this process.
- `endpoint.py` asks an OpenAI-compatible server.
- `servers/` starts vLLM or llama.cpp, and then asks it as an endpoint.
"""
