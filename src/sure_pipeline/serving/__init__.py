"""Runs a registered model as it was gated: `sure serve`, `sure ask` and `sure models export`.

All three get the model's checkpoint and settings from `gated.py`. The server speaks OpenAI's API, and never shows the
model's trace. A request passes through these modules:

    app.py             HTTP: the routes, the key, the queue and disconnects.
    replies.py         Parses the request (`chat_requests.py`), and writes the reply.
    service.py         Lends out the current deployment, which may be replaced or withdrawn.
    deployment.py      Runs one version on its engine.
    answers.py         Removes the trace from what the model writes.
"""
