"""Runs a registered model as the release gate tested it: `sure serve`, `sure ask` and `sure models export`.

In this package, *gated* means "evaluated by the release gate". All three commands get the gated checkpoint and settings
from `gated.py`. The server speaks OpenAI's API, and never shows the model's *trace*: the reasoning that it writes
before its answer. A request passes through these modules:

    app.py             HTTP: the routes, the key, the queue and disconnects.
    replies.py         Parses the request (`chat_requests.py`), and writes the reply.
    service.py         Hands the request the loaded model, which may be replaced or taken out of service.
    running_model.py   Applies the gated settings.
    engines.py         Runs the model on transformers, vLLM or llama.cpp. `upstream/` asks another server instead.
    answers.py         Removes the trace from what the model writes.

Meanwhile `watcher.py` follows the registry.
"""
