"""A stand-in for the Kubeflow Pipelines server that holds every request to the API of the installed `kfp_server_api`.

It parses each pipeline with the messages of the installed `kfp`, and needs nothing from outside the repository.
"""

import email
import functools
import json
import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

import jsonschema
import kfp

from tests.support.kfp_schema import find_operation
from tests.support.servers import LoopbackServer

INSTALLED_MESSAGES = Path(kfp.__file__).parents[1]
# The server has this route, though its description does not.
LOG_PATH = re.compile(r"/apis/v1alpha1/runs/[^/]+/nodes/(?P<pod>[^/]+)/log")
CREATED_AT = {"created_at": "2026-01-01T00:00:00Z"}


class Collection(NamedTuple):
    list_field: str
    id_field: str


COLLECTION_BY_PATH = {
    "experiments": Collection("experiments", "experiment_id"),
    "pipelines": Collection("pipelines", "pipeline_id"),
    "versions": Collection("pipeline_versions", "pipeline_version_id"),
    "upload_version": Collection("pipeline_versions", "pipeline_version_id"),
    "runs": Collection("runs", "run_id"),
    "recurringruns": Collection("recurringRuns", "recurring_run_id"),
}


@functools.cache
def find_parse_error(pipeline, messages=INSTALLED_MESSAGES):
    """Returns why a server with the `kfp` messages in that folder would refuse the pipeline, or None."""
    command = [sys.executable, "-P", Path(__file__).with_name("strict_parse.py"), messages]
    result = subprocess.run(command, input=pipeline, capture_output=True, text=True)
    if result.returncode == 0:
        return None
    return result.stderr[-1500:]


def read_uploaded_file(body):
    """Returns the text of the one file in a multipart request's body."""
    first_line = body.split(b"\r\n", 1)[0]
    boundary = first_line.removeprefix(b"--").decode()
    header = f'Content-Type: multipart/form-data; boundary="{boundary}"\r\n\r\n'
    message = email.message_from_bytes(header.encode() + body)
    return message.get_payload()[0].get_payload()


class KubeflowServer(LoopbackServer):
    """Keeps what it is sent, and answers as a test has told it to.

    Attributes:
        objects: What has been created, by the field that a listing returns it in.
        invalid_requests: A description of each request that the real API would not take.
        run_updates: The fields, or an HTTP error status, for each poll of a run in turn. The last one repeats.
        logs: Each pod's log, by the name under which the server knows it.
        error_status: An HTTP status with which to refuse every request.
    """

    def __init__(self):
        self.objects = {collection.list_field: [] for collection in COLLECTION_BY_PATH.values()}
        self.invalid_requests = []
        self.run_updates = [{"state": "SUCCEEDED"}]
        self.logs = {}
        self.error_status = None
        self.version = "2.17.0"
        self.multi_user = False
        self._created_count = 0
        super().__init__(self._respond)

    def start_run(self, run):
        """Is called with each run that is created."""

    def _respond(self, target, body):
        url = urlsplit(target)
        log_request = LOG_PATH.fullmatch(url.path)
        if log_request:
            if log_request["pod"] not in self.logs:
                return 500, {}, b'{"error_message": "Failed to read logs"}'
            return 200, {}, self.logs[log_request["pod"]].encode()
        query = dict(parse_qsl(url.query))
        try:
            self._validate(url.path, query, body)
        except (AssertionError, jsonschema.ValidationError) as error:
            self.invalid_requests.append(f"{self.method} {target}: {error}")
            return 400, {}, b"{}"
        if self.error_status:
            return self.error_status, {}, b"{}"
        segments = url.path.removeprefix("/apis/v2beta1/").split("/")
        reply = self._handle(segments, query, body)
        if isinstance(reply, int):
            return reply, {}, b"{}"
        return 200, {}, json.dumps(reply).encode()

    def _validate(self, path, query, body):
        operation = find_operation(self.method, path)
        assert operation, "no such operation"
        assert query.keys() <= operation.query_names, f"query {query}"
        if operation.body_schema:
            jsonschema.Draft4Validator(operation.body_schema).validate(json.loads(body))
        pipeline = self._find_pipeline(path, body)
        if pipeline is not None:
            parse_error = find_parse_error(pipeline)
            assert not parse_error, parse_error

    def _find_pipeline(self, path, body):
        """Returns the YAML of the pipeline that a request uploads, or embeds in a run, or None."""
        if path.endswith("upload_version"):
            return read_uploaded_file(body)
        if path.endswith("/runs") and self.method == "POST":
            embedded = json.loads(body).get("pipeline_spec")
            if embedded:
                return json.dumps(embedded["pipeline_spec"]) + "\n---\n" + json.dumps(embedded["platform_spec"])
        return None

    def _handle(self, segments, query, body):
        """Returns the reply's JSON, or an HTTP error status."""
        last = segments[-1]
        if segments == ["healthz"]:
            return {"multi_user": self.multi_user, "tag_name": self.version}
        if last not in COLLECTION_BY_PATH:
            return self._handle_object(COLLECTION_BY_PATH[segments[0]], segments[1])
        collection = COLLECTION_BY_PATH[last]
        if self.method == "GET":
            return {collection.list_field: self.objects[collection.list_field]}
        if last == "upload_version":
            return self._create(collection, query | {"file": read_uploaded_file(body)})
        return self._create(collection, json.loads(body))

    def _create(self, collection, fields):
        self._created_count += 1
        fields[collection.id_field] = f"id{self._created_count}"
        stored = dict(fields)
        if "mode" in fields:
            stored["status"] = f"{fields['mode']}D"  # ENABLED or DISABLED.
        self.objects[collection.list_field].append(stored)
        if collection.list_field == "runs":
            self.start_run(stored)
        return fields | CREATED_AT

    def _handle_object(self, collection, segment):
        """Handles a request about one object. The segment is its id, perhaps with `:enable` or `:disable`."""
        identifier, _, action = segment.partition(":")
        objects = self.objects[collection.list_field]
        [stored] = [candidate for candidate in objects if candidate[collection.id_field] == identifier]
        if self.method == "DELETE":
            objects.remove(stored)
            return {}
        if action in ("enable", "disable"):
            stored["status"] = f"{action.upper()}D"
            return {}
        update = self.run_updates[0]
        if len(self.run_updates) > 1:
            self.run_updates.pop(0)
        if isinstance(update, int):
            return update
        return stored | CREATED_AT | update
