"""The OpenAPI document, made from the routes' declarations."""

import inspect
import json
from collections.abc import Iterator, Mapping
from types import NoneType
from typing import Any, get_args

import msgspec

from fanlog_service.api.handler import JSON, ErrorReply
from fanlog_service.api.route import HttpRoute, routes_of
from fanlog_service.delivery.payloads import Notification, SubscriptionConfirmation
from fanlog_service.web.response import Response

Schema = dict[str, Any]

_DESCRIPTION = (
    "Requests are signed with AWS Signature Version 4, for the service `fanlog` and the stack's region, "
    "unless an operation says otherwise. An error's message names the field and the cause."
)
_GATEWAY_ERROR = {"type": "object", "properties": {"message": {"type": "string"}}, "required": ["message"]}
_SECURITY_SCHEMES = {
    "sigv4": {"type": "apiKey", "in": "header", "name": "Authorization", "description": "AWS4-HMAC-SHA256 …"},
    "portalToken": {"type": "http", "scheme": "bearer", "description": "The token of a portal session."},
}
_WEBHOOKS = {
    SubscriptionConfirmation: "Asks a new endpoint to agree, by a GET of `confirmUrl`.",
    Notification: "Delivers a message, unless the subscription's delivery is `raw`.",
}


def document(resources: Mapping[str, type]) -> Schema:
    tagged = [(route, tag) for tag, resource in resources.items() for route in routes_of(resource)]
    bodies = [body for route, _ in tagged if (body := _model(route, "body"))]
    models = [ErrorReply, *_WEBHOOKS, *bodies, *(reply for route, _ in tagged for reply in _replies(route))]
    references, components = msgspec.json.schema_components(
        models, ref_template="#/components/schemas/{name}"
    )
    schemas = dict(zip(models, references, strict=True))
    for component in components.values():
        _open_free_objects(component)
    for name in {name for body in bodies for name in _components_in(schemas[body], components)}:
        _move_defaults(components[name])
    paths: dict[str, Schema] = {}
    for route, tag in tagged:
        paths.setdefault(route.path, {})[route.method.lower()] = _operation(route, tag, schemas)
    return {
        "openapi": "3.1.0",
        "info": {"title": "Fanlog", "version": "1", "description": _DESCRIPTION},
        "paths": paths,
        "webhooks": {call.__name__: _webhook(summary, schemas[call]) for call, summary in _WEBHOOKS.items()},
        "security": [{"sigv4": []}],
        "components": {"schemas": components, "securitySchemes": _SECURITY_SCHEMES},
    }


def _model(route: HttpRoute, part: str) -> Any:
    model = route.function.__annotations__.get(part)
    return None if model is Response else model


def _replies(route: HttpRoute) -> list[Any]:
    """The models that a route may return. msgspec makes no schema for a union of untagged structs."""
    returned = _model(route, "return")
    return [model for model in get_args(returned) or [returned] if model not in (None, NoneType)]


def _walk(schema: Schema) -> Iterator[Schema]:
    """The schema and those within it, without following references."""
    yield schema
    members = [
        *schema.get("properties", {}).values(),
        *schema.get("anyOf", ()),
        *schema.get("prefixItems", ()),
    ]
    for member in (*members, schema.get("items"), schema.get("additionalProperties")):
        if isinstance(member, dict):
            yield from _walk(member)


def _components_in(schema: Schema, components: Mapping[str, Schema]) -> Iterator[str]:
    for member in _walk(schema):
        if name := member.get("$ref", "").rpartition("/")[2]:
            yield name
            yield from _components_in(components[name], components)


def _open_free_objects(schema: Schema) -> None:
    """JSON Schema allows any field unless told otherwise, but openapi-typescript allows none."""
    for member in _walk(schema):
        if member.get("type") == "object" and "properties" not in member:
            member.setdefault("additionalProperties", True)


def _move_defaults(request: Schema) -> None:
    """openapi-typescript takes a field with a `default` to be always present, which holds only in a reply."""
    for field in request.get("properties", {}).values():
        if (default := field.pop("default", None)) is not None:
            field["x-default"] = default
            field["description"] = f"{field.get('description', '')} Default: {json.dumps(default)}.".lstrip()


def _successes(route: HttpRoute, schemas: dict[Any, Schema]) -> dict[str, Schema]:
    success: Schema = {"description": "Success."}
    if replies := [schemas[reply] for reply in _replies(route)]:
        success["content"] = {JSON: {"schema": replies[0] if len(replies) == 1 else {"anyOf": replies}}}
    if NoneType in get_args(_model(route, "return")):
        return {"204": {"description": "Success, with nothing to return."}, str(route.status): success}
    return {str(route.status): success}


def _operation(route: HttpRoute, tag: str, schemas: dict[Any, Schema]) -> Schema:
    summary, _, description = (inspect.getdoc(route.function) or "").partition("\n\n")
    aliases = route.function.__dict__["routes"]
    either = {"anyOf": [schemas[ErrorReply], _GATEWAY_ERROR]}
    operation: Schema = {
        "operationId": route.function.__name__ + (f"_{aliases.index(route)}" if route != aliases[0] else ""),
        "tags": [tag],
        "summary": summary,
        **({"description": description} if description else {}),
        "parameters": _parameters(route),
        "responses": {
            **_successes(route, schemas),
            "414": {"description": "The gateway's refusal.", "content": {JSON: {"schema": _GATEWAY_ERROR}}},
            "429": {
                "description": "Throttled, by us or by the gateway.",
                "content": {JSON: {"schema": either}},
            },
            "default": {"description": "An error.", "content": {JSON: {"schema": schemas[ErrorReply]}}},
        },
        "x-access": route.access,
        "x-portal": route.portal,
    }
    if body := _model(route, "body"):
        required = any(field.required for field in msgspec.structs.fields(body))
        operation["requestBody"] = {"required": required, "content": {JSON: {"schema": schemas[body]}}}
    if route.access == "public":
        operation["security"] = []
    elif route.portal:
        operation["security"] = [{"sigv4": []}, {"portalToken": []}]
    return operation


def _webhook(summary: str, body: Schema) -> Schema:
    operation = {
        "summary": summary,
        "description": "It is signed as Standard Webhooks says, with the subscription's `signingSecret`.",
        "security": [],
        "requestBody": {"required": True, "content": {JSON: {"schema": body}}},
        "responses": {"2XX": {"description": "Accepted."}},
    }
    return {"post": operation}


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
