"""A stand-in for the Kubeflow Pipelines server that holds every request to the published API description."""

import json
import re
from urllib.parse import parse_qsl, urlsplit

import jsonschema

from tests.support.needs import shared
from tests.support.servers import LoopbackServer

KINDS = {
    "experiments": ("experiments", "experiment_id"),
    "pipelines": ("pipelines", "pipeline_id"),
    "versions": ("pipeline_versions", "pipeline_version_id"),
    "upload_version": ("pipeline_versions", "pipeline_version_id"),
    "runs": ("runs", "run_id"),
    "recurringruns": ("recurringRuns", "recurring_run_id"),
}


class KubeflowServer(LoopbackServer):
    def __init__(self):
        self.description = json.loads(shared("kubeflow/kfp_api_v2beta1.swagger.json").read_text())
        for schema in self.description["definitions"].values():
            if "properties" in schema:
                schema.setdefault("additionalProperties", False)
        self.held = {field: [] for field, _ in KINDS.values()}
        self.misfits, self.endings, self.refusal, self._made = [], [{"state": "SUCCEEDED"}], None, 0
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
        fitting = (each for each in self.description["paths"] if re.fullmatch(re.sub(r"{.*?}", "[^/:]+", each), path))
        operations = [self.description["paths"][each].get(self.method.lower()) for each in fitting]
        assert any(operations), "no such operation"
        parameters = next(filter(None, operations)).get("parameters", [])
        allowed = {each["name"]: each for each in parameters if each["in"] == "query"}
        for name, value in query.items():
            assert name in allowed and value in allowed[name].get("enum", [value]), f"query {name}={value}"
        for each in parameters:
            if each["in"] == "body":
                schema = each["schema"] | {"definitions": self.description["definitions"]}
                jsonschema.Draft4Validator(schema).validate(json.loads(body))

    def _act(self, parts, query, body):
        if parts == ["healthz"]:
            return {"multi_user": False}
        if parts[-1] in KINDS:
            field, key = KINDS[parts[-1]]
            if self.method == "GET":
                return {field: self.held[field]}
            self._made += 1
            made = (query | {"file": body.decode()} if parts[-1] == "upload_version" else json.loads(body)) | {
                key: f"id{self._made}"
            }
            self.held[field].append(made | ({"status": f"{made['mode']}D"} if "mode" in made else {}))
            return made | {"created_at": "2026-01-01T00:00:00Z"}
        field, key = KINDS[parts[0]]
        [found] = [each for each in self.held[field] if each[key] == parts[1].partition(":")[0]]
        if self.method == "DELETE":
            self.held[field].remove(found)
        elif parts[1].endswith(":enable"):
            found["status"] = "ENABLED"
        else:
            ending = self.endings.pop(0) if len(self.endings) > 1 else self.endings[0]
            return ending if isinstance(ending, int) else found | {"created_at": "2026-01-01T00:00:00Z"} | ending
        return {}
