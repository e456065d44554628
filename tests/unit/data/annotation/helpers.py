"""Annotates rows with a scripted teacher."""

from typing import NamedTuple

from sure_pipeline.config import AnnotateConfig, ServedModel
from sure_pipeline.data.annotation.annotate import annotate
from sure_pipeline.data.annotation.teacher import Teacher
from sure_pipeline.inference.endpoint import EndpointModel
from sure_pipeline.method.policy import load_policy
from sure_pipeline.method.trace import write_response
from tests.support import toy

HELPS = write_response(toy.SAFE, toy.HELP)
REFUSES = write_response(toy.UNSAFE, toy.REFUSAL)
POLICY = load_policy(str(toy.ROOT / "policy.yaml"))
CONCURRENCY = 3


class Outcome(NamedTuple):
    """The rows that were kept, and the reason for each that was rejected. Both are keyed by the row's place."""

    kept: dict
    rejected: dict


def annotate_rows(server, rows, base=None, connection=None, policy=POLICY, **settings):
    """Annotates the rows, and checks that each is either kept or rejected.

    Args:
        server: The chat server that plays the teacher.
        rows: The rows to annotate.
        base: The base model, if a row needs its answer.
        connection: Changes to the settings of the teacher's endpoint.
        policy: The policy that the teacher writes to.
        settings: Changes to the section `annotate`.
    """
    endpoint = {"endpoint": server.url, "model": "m", "retries": 1, "concurrency": CONCURRENCY}
    endpoint.update(connection or {})
    served = ServedModel(**endpoint)
    settings.setdefault("harmless_answers", "teacher")
    config = AnnotateConfig(teacher=served, **settings)

    def load_teacher():
        return Teacher(EndpointModel(served), policy, config)

    result = annotate(rows, config, load_teacher, lambda: base, actions=policy.actions)
    assert len(result.rows) + len(result.rejects) == len(rows)
    kept = {row.place: row for row in result.rows}
    rejected = {reject.place: reject.reason for reject in result.rejects}
    return Outcome(kept, rejected)


def texts_sent_to(server):
    """Returns the last message of each request that the server got, sorted."""
    return sorted(request["text"] for request in server.requests)
