"""One index over all of a topic's filters.

Every alternative of every policy has a slot, which is one bit in a mask. A message is looked up once for
each value it carries, whatever the number of policies, and each lookup gives the mask of all the conditions
that the value satisfies. A few integer operations then combine the masks, thousands of slots at a time.

To combine them without visiting the paths that a message lacks, the conditions of one alternative are put
in different lanes. The alternative matches when it is satisfied in every lane in which it has a condition.
"""

from collections.abc import Collection
from heapq import heappop, heappush
from itertools import compress, count
from typing import NamedTuple

from fanlog_service.filtering.budget import Budget
from fanlog_service.filtering.field_index import FieldIndex
from fanlog_service.filtering.matcher import matches
from fanlog_service.filtering.patterns import Absent
from fanlog_service.filtering.policy import Alternative, Condition, Policy, Scope
from fanlog_service.filtering.subject import Fields, Subject
from fanlog_service.filtering.wildcards import WildcardSet

# The index holds each alternative's own copy of a condition. A policy with more copies is matched by itself.
MAX_REPEATED_ENTRIES = 5_000
_SLOTS_PER_STEP = 8192

_SET_BITS = [tuple(bit for bit in range(8) if byte >> bit & 1) for byte in range(256)]
_DIGIT_VALUES = bytes.maketrans(b"01", b"\0\1")


class FilterIndex:
    def __init__(self) -> None:
        self._unfiltered: set[str] = set()
        self._scopes: dict[Scope, _ScopeIndex] = {}
        self._unindexed: dict[str, Policy] = {}

    def set(self, id: str, policy: Policy | None, budget: Budget | None = None) -> None:
        """Add a filter, or replace the one with this id. None matches every message.

        If the budget is exhausted, the index is left as it was.
        """
        if policy and budget:
            weight = self._scopes[policy.scope].weight if policy.scope in self._scopes else 1
            budget.spend(policy.entries * 5 + sum(map(len, policy.alternatives)) * (20 + weight))
        self.discard(id)
        if policy is None or policy.matches_everything:
            self._unfiltered.add(id)
        elif policy.repeated_entries > MAX_REPEATED_ENTRIES:
            self._unindexed[id] = policy
        else:
            self._scopes.setdefault(policy.scope, _ScopeIndex()).add(id, policy)

    def discard(self, id: str) -> None:
        self._unfiltered.discard(id)
        self._unindexed.pop(id, None)
        for scope, index in list(self._scopes.items()):
            index.discard(id)
            if index.is_empty:
                del self._scopes[scope]

    def match(self, subject: Subject, budget: Budget | None = None) -> Collection[str]:
        """The ids whose filters match, each once and in no particular order.

        Raises `BudgetExhausted` rather than pass the budget.
        """
        budget = budget or Budget()
        matched = self._unfiltered.copy()
        for scope, index in self._scopes.items():
            if (fields := subject.fields(scope, budget)) is not None:
                matched.update(index.match(fields, budget))
        for id, policy in self._unindexed.items():
            if matches(policy, subject, budget):
                matched.add(id)
        return matched


class _Placement(NamedTuple):
    slot: int
    lanes: dict[int, Condition]


class _ScopeIndex:
    def __init__(self) -> None:
        self._placements: dict[str, list[_Placement]] = {}
        self._owners: list[str] = []
        self._free_slots: list[int] = []
        self._occupied = 0
        self._fields: dict[str, dict[int, FieldIndex]] = {}
        self._wildcards: dict[str, WildcardSet] = {}
        # For each lane, the slots with a condition there that a message without the path would fail.
        self._failing_by_default: list[int] = []

    @property
    def is_empty(self) -> bool:
        return not self._placements

    @property
    def weight(self) -> int:
        """The steps that an operation on a mask takes."""
        return 1 + len(self._owners) // _SLOTS_PER_STEP

    def add(self, id: str, policy: Policy) -> None:
        self._placements[id] = []
        for alternative in policy.alternatives:
            placement = _Placement(self._take_slot(id), self._choose_lanes(alternative))
            self._placements[id].append(placement)
            self._toggle(placement, growth=1)

    def discard(self, id: str) -> None:
        for placement in self._placements.pop(id, ()):
            self._toggle(placement, growth=-1)
            heappush(self._free_slots, placement.slot)

    def match(self, fields: Fields, budget: Budget) -> list[str]:
        failing, weight = self._failing_by_default.copy(), self.weight
        budget.spend(5 + len(failing) * weight + len(fields.values) // 16 + len(self._owners) // 256)
        for path in fields.values:
            if lanes := self._fields.get(path):
                wildcards = self._wildcards.get(path)
                hits = wildcards.hits(fields.column(path), budget) if wildcards else None
                for lane, field in lanes.items():
                    satisfied = field.satisfied(fields, path, weight, budget)
                    if hits is not None:
                        satisfied |= field.satisfied_by_wildcards(hits, weight, budget)
                    # Being satisfied clears a failure; being present fails what wanted absence.
                    if field.wanting_absence:
                        satisfied ^= field.wanting_absence
                    if satisfied:
                        failing[lane] ^= satisfied
        failed = 0
        for mask in failing:
            failed |= mask
        return self._owners_of(self._occupied ^ failed, budget)

    def _owners_of(self, mask: int, budget: Budget) -> list[str]:
        owners, matched = self._owners, mask.bit_count()
        budget.spend(matched // 8)
        if matched * 8 > len(owners):
            return list(compress(owners, f"{mask:b}".encode().translate(_DIGIT_VALUES)[::-1]))
        octets = mask.to_bytes((mask.bit_length() + 7) // 8, "little")
        return [owners[at * 8 + bit] for at in compress(count(), octets) for bit in _SET_BITS[octets[at]]]

    def _take_slot(self, id: str) -> int:
        if not self._free_slots:
            self._owners.append(id)
            return len(self._owners) - 1
        slot = heappop(self._free_slots)
        self._owners[slot] = id
        return slot

    def _choose_lanes(self, alternative: Alternative) -> dict[int, Condition]:
        """Keep a path in the lanes it already has where possible: each one more is another lookup."""
        lanes: dict[int, Condition] = {}
        for condition in sorted(alternative, key=lambda each: each.path not in self._fields):
            familiar = self._fields.get(condition.path, {}).keys() - lanes.keys()
            lanes[min(familiar) if familiar else next(n for n in count() if n not in lanes)] = condition
        return lanes

    def _toggle(self, placement: _Placement, growth: int) -> None:
        bit = 1 << placement.slot
        self._occupied ^= bit
        for lane, condition in placement.lanes.items():
            self._failing_by_default += [0] * (lane + 1 - len(self._failing_by_default))
            if Absent() not in condition.patterns:
                self._failing_by_default[lane] ^= bit
            lanes = self._fields.setdefault(condition.path, {})
            field = lanes[lane] = lanes.get(lane) or FieldIndex()
            field.toggle(condition.patterns, placement.slot)
            field.size += growth
            if not field.size:
                del lanes[lane]
            if not lanes:
                del self._fields[condition.path]
            for pattern in condition.searched:
                wildcards = self._wildcards.setdefault(condition.path, WildcardSet())
                wildcards.count(pattern, growth)
                if not wildcards:
                    del self._wildcards[condition.path]
