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

from fanlog_service.filtering.field_index import FieldIndex
from fanlog_service.filtering.patterns import Absent
from fanlog_service.filtering.policy import Alternative, Condition, Policy, Scope
from fanlog_service.filtering.subject import FieldValues, Subject

_SET_BITS = [tuple(bit for bit in range(8) if byte >> bit & 1) for byte in range(256)]
_DIGIT_VALUES = bytes.maketrans(b"01", b"\0\1")


class FilterIndex:
    def __init__(self) -> None:
        self._unfiltered: set[str] = set()
        self._scopes: dict[Scope, _ScopeIndex] = {}

    def set(self, id: str, policy: Policy | None) -> None:
        """Add a filter, or replace the one with this id. None matches every message."""
        self.discard(id)
        if policy is None or policy.matches_everything:
            self._unfiltered.add(id)
        else:
            self._scopes.setdefault(policy.scope, _ScopeIndex()).add(id, policy)

    def discard(self, id: str) -> None:
        self._unfiltered.discard(id)
        for scope, index in list(self._scopes.items()):
            index.discard(id)
            if index.is_empty:
                del self._scopes[scope]

    def match(self, subject: Subject) -> Collection[str]:
        """The ids whose filters match, each once and in no particular order."""
        matched = self._unfiltered.copy()
        for scope, index in self._scopes.items():
            if (fields := subject.fields(scope)) is not None:
                matched.update(index.match(fields))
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
        # For each lane, the slots with a condition there that a message without the path would fail.
        self._failing_by_default: list[int] = []

    @property
    def is_empty(self) -> bool:
        return not self._placements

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

    def match(self, fields: FieldValues) -> list[str]:
        failing = self._failing_by_default.copy()
        for path, values in fields.items():
            if lanes := self._fields.get(path):
                for lane, field in lanes.items():
                    satisfied = field.accepting(values[0])
                    for value in values[1:]:
                        satisfied |= field.accepting(value)
                    # Being satisfied clears a failure; being present fails what wanted absence.
                    if field.wanting_absence:
                        satisfied ^= field.wanting_absence
                    if satisfied:
                        failing[lane] ^= satisfied
        failed = 0
        for mask in failing:
            failed |= mask
        return self._owners_of(self._occupied ^ failed)

    def _owners_of(self, mask: int) -> list[str]:
        owners = self._owners
        if mask.bit_count() * 8 > len(owners):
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
