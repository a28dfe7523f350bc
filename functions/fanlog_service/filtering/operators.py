"""Read one entry of a key's list, such as `{"prefix": "order-"}`, into a pattern."""

import ipaddress
import math
import sys
from collections.abc import Callable
from typing import Any, TypeVar

from fanlog_service.filtering.patterns import (
    AFTER,
    BEFORE,
    Absent,
    AnythingBut,
    AnythingButWildcards,
    Exclusion,
    IgnoringCase,
    Network,
    Numeric,
    OneOf,
    Pattern,
    Prefix,
    Present,
    Suffix,
    Wildcard,
)
from fanlog_service.filtering.values import (
    END,
    START,
    Key,
    address_number,
    as_key,
    as_number,
    as_value,
    framed,
)

T = TypeVar("T")

MAX_STARS = 10

_LOWER_BOUNDS = {">": AFTER, ">=": BEFORE}
_UPPER_BOUNDS = {"<": BEFORE, "<=": AFTER}


class InvalidPolicy(ValueError):
    """Says where in the policy the fault is, then what it is."""

    def __init__(self, where: str, cause: str) -> None:
        super().__init__(f"{where}: {cause}")


def below(where: str, key: str) -> str:
    """Point at a key in an error, without echoing a huge one."""
    return f"{where}.{key}" if len(key) <= 64 else f"{where}.{key[:64]}..."


def parse_literal(entry: Any, where: str) -> Key:
    if entry is None or isinstance(entry, str | bool):
        return as_key(as_value(entry))
    if isinstance(entry, int | float):
        return as_key(_number(entry, where))
    raise InvalidPolicy(where, "must be a string, a number, true, false, null or an operator")


def parse_operator(entry: dict[str, Any], where: str) -> Pattern:
    name, operand = _only_item(entry, where)
    if name not in OPERATORS:
        raise InvalidPolicy(below(where, name), f"unknown operator; use one of {', '.join(OPERATORS)}")
    return OPERATORS[name](operand, below(where, name))


def _only_item(entry: dict[str, Any], where: str) -> tuple[str, Any]:
    if len(entry) != 1:
        raise InvalidPolicy(where, f"must hold exactly one operator, not {len(entry)}")
    return next(iter(entry.items()))


def _text(operand: Any, where: str) -> str:
    if not isinstance(operand, str):
        raise InvalidPolicy(where, "must be a string")
    return operand


def _number(operand: Any, where: str) -> float:
    if isinstance(operand, bool) or not isinstance(operand, int | float):
        raise InvalidPolicy(where, "must be a number")
    if not abs(operand) <= sys.float_info.max:
        raise InvalidPolicy(where, "must be a finite number within the range of a double")
    return as_number(operand)


def _prefix(operand: Any, where: str) -> Prefix:
    return Prefix(_text(operand, where))


def _suffix(operand: Any, where: str) -> Suffix:
    return Suffix(_text(operand, where))


def _ignoring_case(operand: Any, where: str) -> IgnoringCase:
    return IgnoringCase(_text(operand, where).lower())


def _wildcard(operand: Any, where: str) -> OneOf | Prefix | Suffix | Wildcard:
    """One that another operator can express becomes that, which is cheaper to match."""
    wildcard = _pieces(operand, where)
    match operand.split("*"):
        case [text]:
            return OneOf(frozenset([text]))
        case [text, ""]:
            return Prefix(text)
        case ["", text]:
            return Suffix(text)
    return wildcard


def _pieces(operand: Any, where: str) -> Wildcard:
    text = _text(operand, where)
    if (stars := text.count("*")) > MAX_STARS:
        raise InvalidPolicy(where, f"has {stars} stars; the limit is {MAX_STARS}")
    pieces = tuple(piece for piece in framed(text).split(b"*") if piece not in (b"", START, END))
    return Wildcard(pieces or (START,))


def _exists(operand: Any, where: str) -> Present | Absent:
    if not isinstance(operand, bool):
        raise InvalidPolicy(where, "must be true or false")
    return Present() if operand else Absent()


def _cidr(operand: Any, where: str) -> Network:
    text = _text(operand, where)
    cause = "must be an IPv4 or IPv6 address with a prefix length, such as 10.0.0.0/24"
    if not text.partition("/")[2].isdigit():
        raise InvalidPolicy(where, cause)
    try:
        network = ipaddress.ip_network(text, strict=False)
    except ValueError:
        raise InvalidPolicy(where, cause) from None
    first = address_number(network.network_address)
    return Network((first, BEFORE), (first + network.num_addresses - 1, AFTER))


def _numeric(operand: Any, where: str) -> Numeric:
    match operand:
        case ["=", bound]:
            number = _number(bound, f"{where}[1]")
            return Numeric((number, BEFORE), (number, AFTER))
        case [">" | ">=" as sign, bound]:
            return Numeric((_number(bound, f"{where}[1]"), _LOWER_BOUNDS[sign]), (math.inf, AFTER))
        case ["<" | "<=" as sign, bound]:
            return Numeric((-math.inf, BEFORE), (_number(bound, f"{where}[1]"), _UPPER_BOUNDS[sign]))
        case [">" | ">=" as low_sign, low_bound, "<" | "<=" as high_sign, high_bound]:
            low, high = _number(low_bound, f"{where}[1]"), _number(high_bound, f"{where}[3]")
            if low >= high:
                raise InvalidPolicy(where, "the lower bound must be less than the upper bound")
            return Numeric((low, _LOWER_BOUNDS[low_sign]), (high, _UPPER_BOUNDS[high_sign]))
    raise InvalidPolicy(
        where,
        'must be one comparison (=, <, <=, >, >=) such as [">", 0], '
        'or a lower bound and then an upper bound such as [">", 0, "<=", 100]',
    )


def _anything_but(operand: Any, where: str) -> Exclusion:
    if isinstance(operand, dict):
        return _anything_but_patterns(*_only_item(operand, where), where)
    return AnythingBut((OneOf(frozenset(_each(_excluded_value, operand, where))),))


def _anything_but_patterns(name: str, operand: Any, where: str) -> Exclusion:
    where = below(where, name)
    match name:
        case "prefix":
            return AnythingBut(_each(_prefix, operand, where))
        case "suffix":
            return AnythingBut(_each(_suffix, operand, where))
        case "wildcard":
            return AnythingButWildcards(_each(_pieces, operand, where))
    raise InvalidPolicy(where, "anything-but takes only prefix, suffix, wildcard")


def _each(parse: Callable[[Any, str], T], operand: Any, where: str) -> tuple[T, ...]:
    """Read a list, or one entry that stands for a list of one."""
    if not isinstance(operand, list):
        return (parse(operand, where),)
    if not operand:
        raise InvalidPolicy(where, "the list must not be empty")
    return tuple(parse(entry, f"{where}[{at}]") for at, entry in enumerate(operand))


def _excluded_value(entry: Any, where: str) -> Key:
    if isinstance(entry, bool) or not isinstance(entry, str | int | float):
        raise InvalidPolicy(where, "must be a string or a number")
    return parse_literal(entry, where)


OPERATORS: dict[str, Callable[[Any, str], Pattern]] = {
    "prefix": _prefix,
    "suffix": _suffix,
    "wildcard": _wildcard,
    "equals-ignore-case": _ignoring_case,
    "anything-but": _anything_but,
    "numeric": _numeric,
    "exists": _exists,
    "cidr": _cidr,
}
