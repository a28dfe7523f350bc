"""All the values that a message has at one path, arranged so that a pattern need not try each in turn."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar, assert_never, cast

from fanlog_service.filtering.budget import Budget
from fanlog_service.filtering.patterns import (
    AT,
    Absent,
    AnythingBut,
    Cut,
    IgnoringCase,
    Network,
    Numeric,
    OneOf,
    Prefix,
    Present,
    Simple,
    Suffix,
)
from fanlog_service.filtering.values import ADDRESS_STEPS, Constant, Key, Value, as_address, as_key, framed

V = TypeVar("V")

_EMPTY = frozenset(["", Constant.NULL])


class Column:
    """Each arrangement of the values is made when a pattern first needs it, and serves all later ones."""

    def __init__(self, values: list[Value]) -> None:
        self._values = values
        self._strings = [value for value in values if isinstance(value, str)]
        self._views: dict[Callable[..., object], object] = {}
        self._view_steps = len(values) + sum(map(len, self._strings)) // 128
        self.only_strings = len(self._strings) == len(values)

    def framed_strings(self, budget: Budget) -> list[bytes]:
        return self._view(Column._framed, budget)

    def satisfies(self, pattern: Simple, budget: Budget) -> bool:
        """Whether the pattern accepts any of the values."""
        budget.spend(steps_to_ask(pattern))
        match pattern:
            case OneOf(keys):
                return not self._view(Column._keys, budget).isdisjoint(keys)
            case Prefix(text):
                return _any_starts(self._view(Column._sorted, budget), text)
            case Suffix(text):
                return _any_starts(self._view(Column._sorted_backwards, budget), text[::-1])
            case IgnoringCase(lowered):
                return lowered in self._view(Column._lowered, budget)
            case Numeric(low, high):
                return _any_between(self._view(Column._numbers, budget), low, high)
            case Network(low, high):
                return _any_between(self._view(Column._addresses, budget, ADDRESS_STEPS), low, high)
            case Present():
                return not self._view(Column._keys, budget) <= _EMPTY
            case Absent():
                return False
            case AnythingBut():
                return not self._all_excluded(pattern, budget)
        assert_never(pattern)

    def _all_excluded(self, pattern: AnythingBut, budget: Budget) -> bool:
        first = pattern.excluded[0]
        if isinstance(first, OneOf):
            return self._view(Column._keys, budget) <= first.keys
        texts = [each.text for each in pattern.excluded if not isinstance(each, OneOf)]
        if not self.only_strings:
            return False
        if isinstance(first, Prefix):
            return _all_start(self._view(Column._sorted, budget), texts)
        return _all_start(self._view(Column._sorted_backwards, budget), (text[::-1] for text in texts))

    def _view(self, make: Callable[["Column"], V], budget: Budget, steps_per_value: int = 1) -> V:
        if make not in self._views:
            budget.spend(self._view_steps * steps_per_value)
            self._views[make] = make(self)
        return cast(V, self._views[make])

    def _keys(self) -> frozenset[Key]:
        return frozenset(map(as_key, self._values))

    def _sorted(self) -> list[str]:
        return sorted(self._strings)

    def _sorted_backwards(self) -> list[str]:
        return sorted(text[::-1] for text in self._strings)

    def _lowered(self) -> set[str]:
        return set(map(str.lower, self._strings))

    def _numbers(self) -> list[float]:
        return sorted(value for value in self._values if not isinstance(value, str | Constant))

    def _addresses(self) -> list[int]:
        return sorted(address for address in map(as_address, set(self._strings)) if address is not None)

    def _framed(self) -> list[bytes]:
        return list(map(framed, dict.fromkeys(self._strings)))


def steps_to_ask(pattern: Simple) -> int:
    """Of a column whose values are already arranged."""
    match pattern:
        case OneOf(keys):
            return 2 + len(keys) // 16
        case Prefix(text) | Suffix(text) | IgnoringCase(text):
            return 3 + len(text) // 64
        case AnythingBut(excluded):
            return 2 * sum(map(steps_to_ask, excluded))
    return 4


def _any_starts(ordered: list[str], prefix: str) -> bool:
    at = bisect_left(ordered, prefix)
    return at < len(ordered) and ordered[at].startswith(prefix)


def _all_start(ordered: list[str], prefixes: Iterable[str]) -> bool:
    """The strings that share a prefix are neighbours, so each prefix skips one run of them."""
    at = 0
    for prefix in sorted(prefixes):
        if at < len(ordered) and ordered[at].startswith(prefix):
            at = _end_of_run(ordered, prefix)
    return at == len(ordered)


def _end_of_run(ordered: list[str], prefix: str) -> int:
    return bisect_right(ordered, prefix, key=lambda text: text[: len(prefix)])


def _any_between(ordered: Sequence[float], low: Cut, high: Cut) -> bool:
    at = bisect_right(ordered, low, key=lambda number: (number, AT))
    return at < len(ordered) and (ordered[at], AT) < high
