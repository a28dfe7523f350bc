"""A message as filters see it: the values found at each path of its attributes and of its body."""

import json
from collections.abc import Mapping
from typing import Any, NoReturn

from fanlog_service.filtering.policy import Scope
from fanlog_service.filtering.values import ROOT, Value, as_value, extend_path

# Well inside the JSON parser's own limit, which moves with the Python version and the depth of the stack.
MAX_BODY_DEPTH = 256

FieldValues = dict[str, list[Value]]


class Subject:
    """Flattens each scope once, and only if a filter asks for it. `body` is None for a binary message."""

    __slots__ = ("_attributes", "_body", "_fields")

    def __init__(self, attributes: Mapping[str, Any], body: str | None) -> None:
        self._attributes = attributes
        self._body = body
        self._fields: dict[Scope, FieldValues | None] = {}

    def fields(self, scope: Scope) -> FieldValues | None:
        """None when there is nothing to filter on, which fails even `{"exists": false}`, as in SNS."""
        if scope not in self._fields:
            document = _parse_object(self._body) if scope == "body" else self._attributes or None
            self._fields[scope] = None if document is None else _flatten(document)
        return self._fields[scope]


def _parse_integer(digits: str) -> float:
    # Reading an integer is quadratic in its length; reading a float is not.
    return int(digits) if len(digits) <= 310 else float(digits)


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not JSON")


_DECODER = json.JSONDecoder(parse_int=_parse_integer, parse_constant=_refuse_constant)


def _parse_object(body: str | None) -> dict[str, Any] | None:
    if body is None:
        return None
    try:
        document = _DECODER.decode(body)
    except (ValueError, RecursionError):
        return None
    return document if isinstance(document, dict) else None


def _flatten(document: Mapping[str, Any]) -> FieldValues | None:
    fields: FieldValues = {}
    level = [(extend_path(ROOT, key), node) for key, node in document.items()]
    for _ in range(MAX_BODY_DEPTH):
        deeper: list[tuple[str, Any]] = []
        for path, node in level:
            kind = type(node)
            if kind is str or kind is int:
                fields.setdefault(path, []).append(node)
            elif kind is dict:
                deeper += [(extend_path(path, key), child) for key, child in node.items()]
            elif kind is list:
                deeper += [(path, element) for element in node]
            else:
                fields.setdefault(path, []).append(as_value(node))
        if not deeper:
            return fields
        level = deeper
    return None
