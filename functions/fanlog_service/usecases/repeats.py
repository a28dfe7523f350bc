"""Creating the same thing again is no error, unless the request states a setting that differs."""

from collections.abc import Container, Hashable, Iterator
from typing import Any, TypeVar

from msgspec import Struct
from msgspec.structs import fields

from fanlog_service.errors import Conflict
from fanlog_service.log.model import Point

T = TypeVar("T", bound=Struct)

Stated = Container[str] | None
"""The nested settings, like `retention.maxBytes`, that the caller gave and no default did. None is all."""


def require_same(wanted: T, existing: T, thing: str, stated: Stated) -> None:
    """`existing` is the request that would create what exists. A None in `wanted` is not compared."""
    for name in _differing(wanted, existing):
        if "." not in name or stated is None or name in stated:
            raise Conflict(f"{name}: {thing} already exists with a different setting")


def _differing(wanted: T, existing: T) -> Iterator[str]:
    for info in fields(wanted):
        value, current = getattr(wanted, info.name), getattr(existing, info.name)
        if isinstance(value, Struct) and not isinstance(value, Point):
            yield from (f"{info.encode_name}.{name}" for name in _differing(value, current))
        elif value is not None and _meaning(value) != _meaning(current):
            yield info.encode_name


def _meaning(value: Any) -> Hashable:
    """A value in a form to compare, where `true` is not `1`."""
    if isinstance(value, dict):
        return dict, frozenset((key, _meaning(member)) for key, member in value.items())
    if isinstance(value, list):
        return list, tuple(map(_meaning, value))
    return isinstance(value, bool), value
