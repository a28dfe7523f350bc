"""A message as filters see it: the values found at each path of its attributes and of its body."""

import json
from collections.abc import Mapping
from typing import Any, NoReturn

from fanlog_service.filtering.budget import Budget
from fanlog_service.filtering.column import Column
from fanlog_service.filtering.policy import Scope
from fanlog_service.filtering.values import ROOT, Value, as_value, extend_path

# Well inside the JSON parser's own limit, which moves with the Python version and the depth of the stack.
MAX_BODY_DEPTH = 256


class Fields:
    __slots__ = ("_columns", "values")

    def __init__(self, values: dict[str, list[Value]]) -> None:
        self.values = values
        self._columns: dict[str, Column] = {}

    def column(self, path: str) -> Column:
        if path not in self._columns:
            self._columns[path] = Column(self.values[path])
        return self._columns[path]


class Subject:
    """Flattens each scope once, and only if a filter asks for it. `body` is None for a binary message."""

    __slots__ = ("_attributes", "_body", "_fields")

    def __init__(self, attributes: Mapping[str, Any], body: str | None) -> None:
        self._attributes = attributes
        self._body = body
        self._fields: dict[Scope, Fields | None] = {}

    def fields(self, scope: Scope, budget: Budget) -> Fields | None:
        """None when there is nothing to filter on, which fails even `{"exists": false}`, as in SNS."""
        if scope not in self._fields:
            document = _parse_object(self._body, budget) if scope == "body" else self._attributes or None
            self._fields[scope] = None if document is None else _flatten(document, budget)
        return self._fields[scope]


def _parse_integer(digits: str) -> float:
    # Reading an integer is quadratic in its length; reading a float is not.
    return int(digits) if len(digits) <= 310 else float(digits)


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not JSON")


_DECODER = json.JSONDecoder(parse_int=_parse_integer, parse_constant=_refuse_constant)


def _parse_object(body: str | None, budget: Budget) -> dict[str, Any] | None:
    if body is None:
        return None
    # Each comma stands for a value to parse, and each dot for a fraction or a step in a path.
    budget.spend(len(body) // 64 + (body.count(",") + body.count(".")) // 2)
    try:
        document = _DECODER.decode(body)
    except (ValueError, RecursionError):
        return None
    return document if isinstance(document, dict) else None


def _flatten(document: Mapping[str, Any], budget: Budget) -> Fields | None:
    fields: dict[str, list[Value]] = {}
    level = [(extend_path(ROOT, key), node) for key, node in document.items()]
    for _ in range(MAX_BODY_DEPTH):
        budget.spend(len(level))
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
                budget.spend(3)
                fields.setdefault(path, []).append(as_value(node))
        if not deeper:
            return Fields(fields)
        level = deeper
    return None
