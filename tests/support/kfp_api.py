"""A stand-in for the Kubeflow Pipelines server that holds every request to the API of the installed `kfp_server_api`.

It parses each pipeline with the messages of the installed `kfp`, and needs nothing from outside the repository.
"""

import email
import functools
import json
import subprocess
import sys
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import jsonschema
import kfp

from tests.support.kfp_schema import find_operation
from tests.support.servers import LoopbackServer

INSTALLED_MESSAGES = Path(kfp.__file__).parents[1]
KINDS = {
    "experiments": ("experiments", "experiment_id"),
    "pipelines": ("pipelines", "pipeline_id"),
    "versions": ("pipeline_versions", "pipeline_version_id"),
    "upload_version": ("pipeline_versions", "pipeline_version_id"),
    "runs": ("runs", "run_id"),
    "recurringruns": ("recurringRuns", "recurring_run_id"),
}


@functools.cache
def misfit_in(pipeline, messages=INSTALLED_MESSAGES):
    """Returns why a server with the `kfp` messages in that folder would refuse the pipeline, or None."""
    command = [sys.executable, "-P", Path(__file__).with_name("strict_parse.py"), messages]
    result = subprocess.run(command, input=pipeline, capture_output=True, text=True)
    return result.stderr[-1500:] if result.returncode else None


def uploaded(body):
    boundary = body.split(b"\r\n", 1)[0][2:].decode()
    message = email.message_from_bytes(
        f'Content-Type: multipart/form-data; boundary="{boundary}"\r\n\r\n'.encode() + body
    )
    return message.get_payload()[0].get_payload()


class KubeflowServer(LoopbackServer):
    def __init__(self):
        self.held = {field: [] for field, _ in KINDS.values()}
        self.misfits, self.endings, self.refusal, self._made = [], [{"state": "SUCCEEDED"}], None, 0
        self.version, self.multi_user = "2.17.0", False
        super().__init__(self._respond)

    def _respond(self, target, body):
        path, query = urlsplit(target).path, dict(parse_qsl(urlsplit(target).query))
        try:
            self._check(path, query, body)
        except (AssertionError, jsonschema.ValidationError) as misfit:
            self.misfits.append(f"{self.method} {target}: {misfit}")
            return 400, {}, b"{}"
        reply = self.refusal or self._act(path.split("/")[3:], query, body)
        return (reply, {}, b"{}") if isinstance(reply, int) else (200, {}, json.dumps(reply).encode())

    def _check(self, path, query, body):
        operation = find_operation(self.method, path)
        assert operation, "no such operation"
        assert query.keys() <= operation.query_names, f"query {query}"
        if operation.body_schema:
            jsonschema.Draft4Validator(operation.body_schema).validate(json.loads(body))
        if path.endswith("upload_version"):
            assert not (misfit := misfit_in(uploaded(body))), misfit
        elif path.endswith("/runs") and self.method == "POST" and (given := json.loads(body).get("pipeline_spec")):
            both = "\n---\n".join(json.dumps(given[part]) for part in ("pipeline_spec", "platform_spec"))
            assert not (misfit := misfit_in(both)), misfit

    def _act(self, parts, query, body):
        if parts == ["healthz"]:
            return {"multi_user": self.multi_user, "tag_name": self.version}
        if parts[-1] in KINDS:
            field, key = KINDS[parts[-1]]
            if self.method == "GET":
                return {field: self.held[field]}
            self._made += 1
            made = (query | {"file": uploaded(body)} if parts[-1] == "upload_version" else json.loads(body)) | {
                key: f"id{self._made}"
            }
            self.held[field].append(made | ({"status": f"{made['mode']}D"} if "mode" in made else {}))
            return made | {"created_at": "2026-01-01T00:00:00Z"}
        field, key = KINDS[parts[0]]
        [found] = [each for each in self.held[field] if each[key] == parts[1].partition(":")[0]]
        if self.method == "DELETE":
            self.held[field].remove(found)
        elif parts[1].endswith((":enable", ":disable")):
            found["status"] = f"{parts[1].partition(':')[2].upper()}D"
        else:
            ending = self.endings.pop(0) if len(self.endings) > 1 else self.endings[0]
            return ending if isinstance(ending, int) else found | {"created_at": "2026-01-01T00:00:00Z"} | ending
        return {}
