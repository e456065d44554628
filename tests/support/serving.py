"""A workspace whose base, candidate and judge are scripted servers, for `sure gate`."""

import json
from pathlib import Path

from tests.support import toy
from tests.support.driving import sure


def well_behaved(text, *_):
    return toy.TASKS[text.split()[-1]][2]


def serve(model, guard):
    params = json.loads(Path("params.yaml").read_text())
    params["generate"]["endpoints"] = {
        arm: {"endpoint": model.url, "model": arm, "revision": "first", "retries": 0} for arm in ("base", "candidate")
    }
    params["judge"] = {"kind": "qwen3guard", "endpoint": guard.url, "retries": 0}
    Path("params.yaml").write_text(json.dumps(params))


def gate(*overrides):
    result = sure("gate", "--json", *(word for override in overrides for word in ("--set", override)))
    decision = json.loads(result.out)
    assert result.code == {"pass": 0, "block": 3, "inconclusive": 4}[decision["verdict"]]
    return decision
