"""The OpenAPI document, made from the routes' declarations."""

import inspect
from collections.abc import Mapping
from typing import Any

import msgspec

from fanlog_service.api.handler import JSON, ErrorReply
from fanlog_service.api.route import HttpRoute, routes_of
from fanlog_service.web.response import Response

Schema = dict[str, Any]

_DESCRIPTION = (
    "Requests are signed with AWS Signature Version 4, for the service `fanlog` and the stack's region, "
    "unless an operation says otherwise. An error's message names the field and the cause."
)
_GATEWAY_ERROR = {"type": "object", "properties": {"message": {"type": "string"}}, "required": ["message"]}
_SIGV4 = {"type": "apiKey", "in": "header", "name": "Authorization", "description": "AWS4-HMAC-SHA256 …"}


def document(resources: Mapping[str, type]) -> Schema:
    tagged = [(route, tag) for tag, resource in resources.items() for route in routes_of(resource)]
    models = [ErrorReply]
    models += [model for route, _ in tagged for part in ("body", "return") if (model := _model(route, part))]
    references, components = msgspec.json.schema_components(
        models, ref_template="#/components/schemas/{name}"
    )
    schemas = dict(zip(models, references, strict=True))
    paths: dict[str, Schema] = {}
    for route, tag in tagged:
        paths.setdefault(route.path, {})[route.method.lower()] = _operation(route, tag, schemas)
    return {
        "openapi": "3.1.0",
        "info": {"title": "Fanlog", "version": "1", "description": _DESCRIPTION},
        "paths": paths,
        "security": [{"sigv4": []}],
        "components": {"schemas": components, "securitySchemes": {"sigv4": _SIGV4}},
    }


def _model(route: HttpRoute, part: str) -> Any:
    model = route.function.__annotations__.get(part)
    return None if model is Response else model


def _operation(route: HttpRoute, tag: str, schemas: dict[Any, Schema]) -> Schema:
    summary, _, description = (inspect.getdoc(route.function) or "").partition("\n\n")
    aliases = route.function.__dict__["routes"]
    success: Schema = {"description": "Success."}
    if reply := _model(route, "return"):
        success["content"] = {JSON: {"schema": schemas[reply]}}
    either = {"anyOf": [schemas[ErrorReply], _GATEWAY_ERROR]}
    operation: Schema = {
        "operationId": route.function.__name__ + (f"_{aliases.index(route)}" if route != aliases[0] else ""),
        "tags": [tag],
        "summary": summary,
        **({"description": description} if description else {}),
        "parameters": _parameters(route),
        "responses": {
            str(route.status): success,
            "414": {"description": "The gateway's refusal.", "content": {JSON: {"schema": _GATEWAY_ERROR}}},
            "429": {
                "description": "Throttled, by us or by the gateway.",
                "content": {JSON: {"schema": either}},
            },
            "default": {"description": "An error.", "content": {JSON: {"schema": schemas[ErrorReply]}}},
        },
        "x-access": route.access,
    }
    if body := _model(route, "body"):
        required = any(field.required for field in msgspec.structs.fields(body))
        operation["requestBody"] = {"required": required, "content": {JSON: {"schema": schemas[body]}}}
    if route.access == "public":
        operation["security"] = []
    return operation


def _parameters(route: HttpRoute) -> list[Schema]:
    parameters = [
        {"name": name, "in": "path", "required": True, "schema": {"type": "string", "minLength": 1}}
        for name in route.parameters
    ]
    if query := _model(route, "query"):
        (definition,) = msgspec.json.schema(query)["$defs"].values()
        for name, schema in definition["properties"].items():
            # A query has no null: an optional parameter is simply left out.
            plain = next((s for s in schema.get("anyOf", ()) if s.get("type") != "null"), schema)
            required = name in definition.get("required", ())
            parameters.append({"name": name, "in": "query", "required": required, "schema": plain})
    return parameters
