"""JSON parsers keep the last of two equal keys, and say nothing of the one that they drop."""

import json
from typing import Any

from fanlog_service.errors import Invalid, shown

_LONGEST_PLACE = 200


def refuse_repeated_keys(body: str, field: str) -> None:
    """In one field of a request's body, at any depth. The body is known to be a JSON object."""
    try:
        # An object becomes a tuple of all its pairs. Numbers do not matter here, and are left as text.
        members = json.loads(body, object_pairs_hook=tuple, parse_int=str, parse_float=str)
    except RecursionError:
        raise Invalid("the request body is nested too deeply") from None
    stated = tuple((key, value) for key, value in members if key == field)
    pending: list[tuple[str, Any]] = [("", stated)]
    while pending:
        place, node = pending.pop()
        place = place.removeprefix(".")[:_LONGEST_PLACE]
        if isinstance(node, tuple):
            _check_keys(node, place or "request body")
            pending += [(f"{place}.{key}", child) for key, child in node if _can_hold_keys(child)]
        else:
            pending += [(f"{place}[{at}]", child) for at, child in enumerate(node) if _can_hold_keys(child)]


def _can_hold_keys(node: object) -> bool:
    return isinstance(node, tuple | list) and len(node) > 0


def _check_keys(pairs: tuple[tuple[str, Any], ...], place: str) -> None:
    seen = set()
    for key, _ in pairs:
        if key in seen:
            raise Invalid(f"{place}: the key {shown(key)} is given more than once")
        seen.add(key)
