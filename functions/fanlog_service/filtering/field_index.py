"""All the conditions that many policies put on one path, answered together."""

from collections.abc import Collection, Set

from fanlog_service.filtering.budget import Budget
from fanlog_service.filtering.column import steps_to_ask
from fanlog_service.filtering.patterns import (
    Absent,
    AnythingBut,
    AnythingButWildcards,
    IgnoringCase,
    Network,
    Numeric,
    OneOf,
    Pattern,
    Prefix,
    Present,
    Searched,
    Simple,
    Suffix,
    Wildcard,
)
from fanlog_service.filtering.subject import Fields
from fanlog_service.filtering.tables import Affixes, Intervals, Postings
from fanlog_service.filtering.values import ADDRESS_STEPS, Constant, Key, Value, as_address, as_key


class FieldIndex:
    """Holds at most one condition for each slot. An answer is the mask of the slots that are satisfied.

    `weight` is the steps that an operation on a mask takes, which grow with the number of slots.
    """

    def __init__(self) -> None:
        self.size = 0
        self.wanting_absence = 0
        self._by_value = _ValueIndex()
        self._simple: Postings[Simple] = Postings()
        self._steps_to_ask_all = 0
        self._searched: Postings[Searched] = Postings()
        self._excluding_wildcards = 0

    def toggle(self, patterns: Collection[Pattern], slot: int) -> None:
        """Add a slot's condition, or remove it if it is there."""
        simple = []
        # An entry that is listed twice would toggle itself off again.
        for pattern in set(patterns):
            if isinstance(pattern, Wildcard | AnythingButWildcards):
                self._searched.toggle(pattern, slot)
                self._excluding_wildcards ^= isinstance(pattern, AnythingButWildcards) << slot
            elif isinstance(pattern, Absent):
                self.wanting_absence ^= 1 << slot
            else:
                simple.append(pattern)
                self._steps_to_ask_all += self._simple.toggle(pattern, slot) * steps_to_ask(pattern)
        self._by_value.toggle(simple, slot)

    def satisfied(self, fields: Fields, path: str, weight: int, budget: Budget) -> int:
        """By simple patterns. It looks up each value, or asks each pattern, whichever is less work."""
        values, by_value, mask = fields.values[path], self._by_value, 0
        if len(values) == 1 or len(values) * by_value.steps <= self._steps_to_ask_all:
            budget.spend((len(values) * by_value.steps + by_value.steps_after_edit) * weight)
            by_value.steps_after_edit = 0
            for value in values:
                mask |= by_value.accepting(value, budget)
            return mask
        budget.spend(len(self._simple.slots) * weight)
        column = fields.column(path)
        for pattern in self._simple.slots:
            if column.satisfies(pattern, budget):
                mask |= self._simple.mask(pattern)
        return mask

    def satisfied_by_wildcards(self, hits: Set[Searched], weight: int, budget: Budget) -> int:
        matched, not_excluded = 0, self._excluding_wildcards
        budget.spend(min(len(hits), len(self._searched.slots)) * weight)
        for pattern in self._searched.slots.keys() & hits:
            if isinstance(pattern, Wildcard):
                matched |= self._searched.mask(pattern)
            else:
                not_excluded ^= self._searched.mask(pattern)
        return matched | not_excluded


class _ValueIndex:
    """From one value to the slots that accept it. A table exists only once a pattern has needed it."""

    def __init__(self) -> None:
        self.steps = 0
        self.steps_after_edit = 0
        self._wanting_presence = 0
        self._excluding = 0
        self._excluded: _ValueIndex | None = None
        self._exact: Postings[Key] | None = None
        self._lowered: Postings[str] | None = None
        self._heads: Affixes | None = None
        self._tails: Affixes | None = None
        self._numbers: Intervals | None = None
        self._networks: Intervals | None = None

    def toggle(self, distinct: Collection[Simple], slot: int) -> None:
        for key in {key for each in distinct if isinstance(each, OneOf) for key in each.keys}:
            self._exact = self._exact or Postings()
            self._exact.toggle(key, slot)
        if ranges := [(each.low, each.high) for each in distinct if isinstance(each, Numeric)]:
            self._numbers = self._numbers or Intervals()
            self._numbers.toggle(ranges, slot)
        if ranges := [(each.low, each.high) for each in distinct if isinstance(each, Network)]:
            self._networks = self._networks or Intervals()
            self._networks.toggle(ranges, slot)
        for pattern in distinct:
            match pattern:
                case Prefix(text):
                    self._heads = self._heads or Affixes(at_start=True)
                    self._heads.toggle(text, slot)
                case Suffix(text):
                    self._tails = self._tails or Affixes(at_start=False)
                    self._tails.toggle(text, slot)
                case IgnoringCase(lowered):
                    self._lowered = self._lowered or Postings()
                    self._lowered.toggle(lowered, slot)
                case AnythingBut(excluded):
                    self._excluding ^= 1 << slot
                    self._excluded = self._excluded or _ValueIndex()
                    self._excluded.toggle(set(excluded), slot)
                case Present():
                    self._wanting_presence ^= 1 << slot
        tables = (self._heads, self._tails, self._numbers, self._networks, self._excluded)
        self.steps = 2 + sum(table.steps for table in tables if table) + ADDRESS_STEPS * bool(self._networks)
        self.steps_after_edit = sum(
            table.steps_to_restore for table in (self._numbers, self._networks) if table
        )

    def accepting(self, value: Value, budget: Budget) -> int:
        mask = self._exact.mask(as_key(value)) if self._exact else 0
        if isinstance(value, str):
            if self._heads:
                mask |= self._heads.mask(value)
            if self._tails:
                mask |= self._tails.mask(value)
            if self._lowered:
                budget.spend(len(value) // 128)
                mask |= self._lowered.mask(value.lower())
            if self._networks and (address := as_address(value)) is not None:
                mask |= self._networks.mask(address)
        elif self._numbers and not isinstance(value, Constant):
            mask |= self._numbers.mask(value)
        if self._wanting_presence and value is not Constant.NULL and value != "":
            mask |= self._wanting_presence
        if self._excluded:
            mask |= self._excluding ^ self._excluded.accepting(value, budget)
        return mask
