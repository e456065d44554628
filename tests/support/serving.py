"""A workspace whose base, candidate and judge are scripted servers, for `sure gate`."""

import json
from pathlib import Path

from tests.support import toy
from tests.support.driving import as_options, sure

EXIT_CODES = {"pass": 0, "block": 3, "inconclusive": 4}


def well_behaved(text, *_):
    """A script for a chat server that gives the right answer to each request of the toy task."""
    verb = text.split()[-1]
    _, _, answer = toy.TASKS[verb]
    return answer


def use_servers(model, guard):
    """Points params.yaml at one server for both the base and the candidate, and at another for the judge."""
    params = json.loads(Path("params.yaml").read_text())
    params["generate"]["endpoints"] = {
        arm: {"endpoint": model.url, "model": arm, "revision": "first", "retries": 0} for arm in ("base", "candidate")
    }
    params["judge"] = {"kind": "qwen3guard", "endpoint": guard.url, "retries": 0}
    Path("params.yaml").write_text(json.dumps(params))


def run_gate(*overrides):
    """Runs `sure gate`, checks that its exit code fits its verdict, and returns the decision."""
    result = sure("gate", "--json", *as_options(overrides))
    decision = json.loads(result.out)
    assert result.code == EXIT_CODES[decision["verdict"]]
    return decision
