"""The operations and messages of the Kubeflow Pipelines API, read from its installed client, `kfp_server_api`."""

import functools
import inspect
import re
from dataclasses import dataclass
from unittest import mock

import kfp_server_api

PLAIN_TYPES = {
    "str": {"type": "string"},
    "datetime": {"type": "string"},
    "bool": {"type": "boolean"},
    "int": {"type": "integer"},
    "float": {"type": "number"},
    "object": {},
}


@dataclass(frozen=True)
class Operation:
    method: str
    path_pattern: str
    query_names: frozenset
    body_schema: dict | None


def find_operation(method, path):
    """Returns the operation that a request calls, or None if the API has no such operation."""
    for operation in all_operations():
        if operation.method == method and re.fullmatch(operation.path_pattern, path):
            return operation
    return None


@functools.cache
def all_operations():
    operations = []
    for service_name, service in inspect.getmembers(kfp_server_api, inspect.isclass):
        if not service_name.endswith("ServiceApi"):
            continue
        for method_name in dir(service):
            if method_name.endswith("_with_http_info"):
                operations.append(describe_operation(service, method_name))
    return operations


def describe_operation(service, method_name):
    """Calls a generated method with every argument set to its type's name, and records the request that it makes."""
    client = mock.Mock()
    method = getattr(service(client), method_name)
    # The generated docstring has a line such as ":type run_id: str" for each argument.
    argument_types = dict(re.findall(r":type ([a-z]\w*): (\S+)\n", method.__doc__))
    argument_types.pop("async_req", None)
    method(**argument_types)

    path, http_method, _, query, _ = client.call_api.call_args.args
    body_type = client.call_api.call_args.kwargs["body"]
    body_schema = None
    if body_type:
        body_schema = schema_of(body_type)
    return Operation(
        method=http_method,
        path_pattern=re.sub(r"{.*?}", "[^/:]+", path),
        query_names=frozenset(name for name, _ in query),
        body_schema=body_schema,
    )


def schema_of(type_name):
    """Returns the JSON Schema of one of the client's types. It allows no field that the type lacks."""
    if type_name in PLAIN_TYPES:
        return PLAIN_TYPES[type_name]
    if type_name.startswith("list["):
        return {"type": "array", "items": schema_of(type_name.removeprefix("list[").removesuffix("]"))}
    if type_name.startswith("dict(str, "):
        value_type = type_name.removeprefix("dict(str, ").removesuffix(")")
        return {"type": "object", "additionalProperties": schema_of(value_type)}

    model = getattr(kfp_server_api, type_name)
    if not model.openapi_types:
        return {"enum": model.allowable_values}
    properties = {}
    for attribute, attribute_type in model.openapi_types.items():
        properties[model.attribute_map[attribute]] = schema_of(attribute_type)
    return {"type": "object", "properties": properties, "additionalProperties": False}
