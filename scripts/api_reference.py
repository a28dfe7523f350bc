"""Prints docs/api.md, from the OpenAPI document."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from fanlog_service.api.contract import openapi_json

Schema = dict[str, Any]

INTRODUCTION = """\
# HTTP API

Made by `make reference` from the OpenAPI document, which a stack serves at `GET /v1/openapi.json`.

- Sign requests with AWS Signature Version 4, for the service `fanlog` and the stack's region.
  Routes marked *public* need none, and those marked *portal* also take a [portal token](portal-tokens.md).
- `{topicId}` may also be the name of one of your own topics. `top_` and 20 hex digits is always an id.
- A body is read as JSON whatever its `Content-Type`, and an unknown field is an error. Times are RFC 3339.
- A list takes `pageSize` and `pageToken`, and ends when `nextPageToken` is null.
- An error is an [ErrorReply](#errorreply), whose message names the field and the cause.
  API Gateway's own have another shape.

| Status | Meaning |
|---|---|
| 400, 413 | Invalid; too large |
| 401 | A bad, stale or missing signature or token |
| 403 | You can see it, but may not do that |
| 404 | Absent, or not yours to see |
| 409 | A conflict, or a quota |
| 429 | Nothing was done; try again after `Retry-After` |
| 503 | It may or may not have been done |
"""


def reference() -> str:
    document = json.loads(openapi_json())
    return "\n".join([INTRODUCTION, *_routes(document["paths"]), *_models(document["components"]["schemas"])])


def _routes(paths: dict[str, Schema]) -> Iterator[str]:
    rows = defaultdict(list)
    for path, operations in paths.items():
        for method, operation in operations.items():
            rows[operation["tags"][0]].append(_route(f"{method.upper()} {path}", operation))
    for tag, lines in rows.items():
        title = re.sub(r"(?<=.)(?=[A-Z])", " ", tag).capitalize()
        yield from (f"## {title}", "", "| Route | Takes | Gives | |", "|---|---|---|---|", *lines, "")


def _route(name: str, operation: Schema) -> str:
    takes = [f"`?{each['name']}`" for each in operation["parameters"] if each["in"] == "query"]
    gives = [
        f"{status} {_content(reply)}" for status, reply in operation["responses"].items() if status < "3"
    ]
    public = " *public*" if operation["x-access"] == "public" else ""
    portal = " *portal*" if operation["x-portal"] else ""
    cells = [
        f"`{name}`{public}{portal}",
        " ".join([*takes, _content(operation.get("requestBody", {}))]),
        " or ".join(gives),
        f"{operation['summary']} {operation.get('description', '')}",
    ]
    return _row(cells)


def _content(part: Schema) -> str:
    return "".join(_type(media["schema"]) for media in part.get("content", {}).values())


def _models(schemas: dict[str, Schema]) -> Iterator[str]:
    yield "## Models\n"
    for name, schema in sorted(schemas.items()):
        yield f"### {name}\n"
        if description := schema.get("description"):
            yield " ".join(description.split()) + "\n"
        if schema["properties"]:
            yield "| Field | Type | Default |\n|---|---|---|"
        for field, member in schema["properties"].items():
            value = member.get("default", member.get("x-default"))
            default = "" if value is None else f"`{json.dumps(value)}`"
            yield _row(
                [f"`{field}`", _type(member), "*required*" if field in schema["required"] else default]
            )
        yield ""


def _type(schema: Schema) -> str:
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        return f"[{name}](#{name.lower()})"
    if "anyOf" in schema:
        return " or ".join(sorted(map(_type, schema["anyOf"]), key="null".__eq__))
    if "enum" in schema:
        return " or ".join(f"`{value}`" for value in schema["enum"])
    kind = "time" if schema.get("format") == "date-time" else schema.get("type", "any")
    if isinstance(schema.get("items"), dict):
        kind = f"list of ({_type(schema['items'])})"
    if "minimum" in schema and "maximum" in schema and schema["maximum"] < 2**32:
        return f"{kind}, {schema['minimum']:,} to {schema['maximum']:,}"
    most = next((schema[key] for key in ("maxLength", "maxItems", "maxProperties") if key in schema), None)
    return f"{kind}, up to {most:,}" if most else str(kind)


def _row(cells: list[str]) -> str:
    return "| " + " | ".join(" ".join(cell.split()) for cell in cells) + " |"


if __name__ == "__main__":
    print(reference(), end="")
