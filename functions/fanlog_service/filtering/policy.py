"""Check a filter policy and multiply it out into alternatives, each a list of conditions that must hold."""

import json
from collections.abc import Iterable
from functools import cached_property
from itertools import chain, product
from typing import Any, Literal

from msgspec import Struct

from fanlog_service.filtering.operators import OPERATORS, InvalidPolicy, below, parse_literal, parse_operator
from fanlog_service.filtering.patterns import Exclusion, OneOf, Pattern, Searched
from fanlog_service.filtering.values import ROOT, Key, extend_path
from fanlog_service.filtering.wildcards import WildcardSet

__all__ = ["Alternative", "Condition", "InvalidPolicy", "Policy", "Scope", "parse_policy"]

Scope = Literal["attributes", "body"]

# A policy is stored inside its subscription's DynamoDB item.
MAX_POLICY_BYTES = 256 * 1024
MAX_DEPTH = 160
MAX_KEYS = 64
MAX_OPERATORS = 300
MAX_ALTERNATIVES = 500
MAX_EXPANDED_ENTRIES = 100_000

_TOP = "filterPolicy"


class Condition(Struct, frozen=True, cache_hash=True):
    """Holds when any value at the path fits any of the patterns, of which at most one is an anything-but."""

    path: str
    patterns: tuple[Pattern, ...]

    @property
    def searched(self) -> list[Searched]:
        return [pattern for pattern in self.patterns if isinstance(pattern, Searched)]


Alternative = tuple[Condition, ...]


class Policy(Struct, frozen=True, dict=True):
    """Matches when every condition of any one alternative holds."""

    scope: Scope
    alternatives: tuple[Alternative, ...]
    entries: int
    """Its values and operators, once $or is multiplied out."""

    @property
    def matches_everything(self) -> bool:
        return self.alternatives == ((),)

    @cached_property
    def conditions(self) -> list[Condition]:
        """Each once."""
        return list(dict.fromkeys(chain(*self.alternatives)))

    @cached_property
    def repeated_entries(self) -> int:
        """How many of its entries are copies that multiplying out $or made."""
        return self.entries - _count_entries(self.conditions) if len(self.alternatives) > 1 else 0

    @cached_property
    def wildcards(self) -> dict[str, WildcardSet]:
        """By path. They are kept, so that what is compiled for one message serves the next."""
        by_path: dict[str, WildcardSet] = {}
        for condition in self.conditions:
            for pattern in condition.searched:
                by_path.setdefault(condition.path, WildcardSet()).count(pattern, 1)
        return by_path


def parse_policy(policy: dict[str, Any], scope: Scope) -> Policy:
    if not isinstance(policy, dict):
        raise InvalidPolicy(_TOP, "must be an object")
    _check_size(policy)
    alternatives = _Parser(scope).object(policy, ROOT, _TOP, depth=1) if policy else [()]
    entries = _count_entries(chain(*alternatives))
    if entries > MAX_EXPANDED_ENTRIES:
        raise InvalidPolicy(
            _TOP, f"has {entries} entries once $or is multiplied out; the limit is {MAX_EXPANDED_ENTRIES}"
        )
    return Policy(scope, tuple(alternatives), entries)


def _check_size(policy: dict[str, Any]) -> None:
    try:
        size = len(json.dumps(policy, separators=(",", ":"), ensure_ascii=False).encode())
    except RecursionError:
        raise InvalidPolicy(_TOP, f"is nested more than {MAX_DEPTH} levels deep") from None
    except UnicodeEncodeError:
        raise InvalidPolicy(_TOP, "holds a lone surrogate, which is not text") from None
    except ValueError:
        raise InvalidPolicy(_TOP, "holds a number beyond the range of a double") from None
    if size > MAX_POLICY_BYTES:
        raise InvalidPolicy(_TOP, f"is {size} bytes as compact JSON; the limit is {MAX_POLICY_BYTES}")


def _count_entries(conditions: Iterable[Condition]) -> int:
    listed = (each for condition in conditions for pattern in condition.patterns for each in _listed(pattern))
    return sum(len(each.keys) if isinstance(each, OneOf) else 1 for each in listed)


def _listed(pattern: Pattern) -> tuple[Pattern, ...]:
    return pattern.excluded if isinstance(pattern, Exclusion) else (pattern,)


def _lists_policies(entries: list[Any]) -> bool:
    """As in SNS, "$or" over values or operators is an ordinary key of that name."""
    return all(isinstance(entry, dict) and entry.keys().isdisjoint(OPERATORS) for entry in entries)


def _check_alternatives(count: int, where: str) -> None:
    if count > MAX_ALTERNATIVES:
        raise InvalidPolicy(where, f"multiplies out to more than {MAX_ALTERNATIVES} alternatives")


class _Parser:
    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._operators = 0

    def object(self, node: dict[str, Any], path: str, where: str, depth: int) -> list[Alternative]:
        if depth > MAX_DEPTH:
            raise InvalidPolicy(where, f"is nested more than {MAX_DEPTH} levels deep")
        if not node:
            raise InvalidPolicy(where, "the object must not be empty")
        alternatives: list[Alternative] = [()]
        for key, child in node.items():
            here = below(where, key)
            options = self._member(key, child, path, here, depth)
            _check_alternatives(len(alternatives) * len(options), here)
            alternatives = [left + right for left, right in product(alternatives, options)]
            if max(map(len, alternatives)) > MAX_KEYS:
                raise InvalidPolicy(here, f"more than {MAX_KEYS} keys would have to match at once")
        return alternatives

    def _member(self, key: str, child: Any, path: str, where: str, depth: int) -> list[Alternative]:
        if isinstance(child, dict):
            if self._scope == "attributes":
                raise InvalidPolicy(where, 'must be a list; nested keys need filterScope "body"')
            return self.object(child, extend_path(path, key), where, depth + 1)
        if not isinstance(child, list):
            raise InvalidPolicy(where, "must be a list of values or operators")
        if not child:
            raise InvalidPolicy(where, "the list must not be empty")
        if key == "$or" and _lists_policies(child):
            return self._any_of(child, path, where, depth)
        return self._leaf(child, extend_path(path, key), where)

    def _any_of(self, branches: list[Any], path: str, where: str, depth: int) -> list[Alternative]:
        if len(branches) < 2:
            raise InvalidPolicy(where, "must list two or more policies")
        alternatives: list[Alternative] = []
        for at, branch in enumerate(branches):
            alternatives += self.object(branch, path, f"{where}[{at}]", depth + 1)
            _check_alternatives(len(alternatives), where)
        return alternatives

    def _leaf(self, entries: list[Any], path: str, where: str) -> list[Alternative]:
        literals: set[Key] = set()
        patterns: list[Pattern] = []
        exclusions: list[Pattern] = []
        for at, entry in enumerate(entries):
            if not isinstance(entry, dict):
                literals.add(parse_literal(entry, f"{where}[{at}]"))
                continue
            pattern = parse_operator(entry, f"{where}[{at}]")
            self._operators += len(_listed(pattern))
            if self._operators > MAX_OPERATORS:
                raise InvalidPolicy(f"{where}[{at}]", f"a policy holds at most {MAX_OPERATORS} operators")
            (exclusions if isinstance(pattern, Exclusion) else patterns).append(pattern)
        if literals:
            patterns.append(OneOf(frozenset(literals)))
        # The index answers an anything-but by subtraction, which is right for only one in a condition.
        groups = [patterns + exclusions[:1], *([exclusion] for exclusion in exclusions[1:])]
        return [(Condition(path, tuple(group)),) for group in groups]
