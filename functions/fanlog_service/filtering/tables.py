"""Lookup tables from a value to the slots whose patterns accept it.

A slot is a small integer, and an answer is a mask: an integer with those slots' bits set. Every table is
edited by toggling, so the call that adds a pattern also removes it, and the two cannot drift apart.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from typing import Generic, TypeVar

from fanlog_service.filtering.patterns import AT, Cut

K = TypeVar("K", bound=Hashable)
_Flip = tuple[float, int, int]

# A mask is as long as its highest slot, so keeping one for every rare value would take quadratic memory.
_FEWEST_SLOTS_WORTH_A_MASK = 6
_MOST_CHECKPOINTS = 2048


class Postings(Generic[K]):
    """The slots filed under each key."""

    __slots__ = ("_masks", "slots")

    def __init__(self) -> None:
        self.slots: dict[K, set[int]] = {}
        self._masks: dict[K, int] = {}

    def toggle(self, key: K, slot: int) -> int:
        """Returns the change in the number of keys."""
        before = len(self.slots)
        slots = self.slots.setdefault(key, set())
        slots ^= {slot}
        if not slots:
            del self.slots[key]
        if len(slots) < _FEWEST_SLOTS_WORTH_A_MASK:
            self._masks.pop(key, None)
        elif key in self._masks:
            self._masks[key] ^= 1 << slot
        return len(self.slots) - before

    def mask(self, key: K) -> int:
        mask = self._masks.get(key, 0)
        if not mask and (slots := self.slots.get(key)):
            for slot in slots:
                mask |= 1 << slot
            if len(slots) >= _FEWEST_SLOTS_WORTH_A_MASK:
                self._masks[key] = mask
        return mask


class Affixes:
    """Prefixes, or suffixes. A string is looked up once for each length that they have."""

    __slots__ = ("_at_start", "_lengths", "_postings", "steps")

    def __init__(self, *, at_start: bool) -> None:
        self.steps = 0
        self._at_start = at_start
        self._postings: Postings[str] = Postings()
        self._lengths: Counter[int] = Counter()

    def toggle(self, affix: str, slot: int) -> None:
        length, before = len(affix), len(self._lengths)
        self._lengths[length] += self._postings.toggle(affix, slot)
        if not self._lengths[length]:
            del self._lengths[length]
        self.steps += (len(self._lengths) - before) * (1 + length // 512)

    def mask(self, text: str) -> int:
        mask, size, known = 0, len(text), self._postings.slots
        for length in self._lengths:
            if (
                length <= size
                and (affix := text[:length] if self._at_start else text[size - length :]) in known
            ):
                mask |= self._postings.mask(affix)
        return mask


class Intervals:
    """A number line on which each end of an interval flips its slot, on or off, for all that lies above."""

    __slots__ = ("_checkpoints", "_flips", "_sorted", "_stride")

    def __init__(self) -> None:
        self._flips: set[_Flip] = set()
        # An edit discards these two and a lookup restores them, so that many edits pay for one sort.
        self._sorted: list[_Flip] = []
        # The mask after every `_stride` flips.
        self._checkpoints: list[int] = []
        self._stride = 1

    @property
    def steps(self) -> int:
        return 1 + self._stride // 4

    @property
    def steps_to_restore(self) -> int:
        return 0 if self._checkpoints else 2 * len(self._flips)

    def toggle(self, intervals: Iterable[tuple[Cut, Cut]], slot: int) -> None:
        self._flips ^= {(*cut, slot) for cut in _outline(intervals)}
        self._sorted, self._checkpoints = [], []
        self._stride = len(self._flips) // _MOST_CHECKPOINTS + 1

    def mask(self, number: float) -> int:
        if not self._checkpoints:
            self._restore()
        passed = bisect_left(self._sorted, (number, AT))
        nearest = passed // self._stride
        return self._flipped(self._checkpoints[nearest], nearest * self._stride, passed)

    def _restore(self) -> None:
        self._sorted = sorted(self._flips)
        checkpoints = [0]
        for start in range(0, len(self._sorted), self._stride):
            checkpoints.append(self._flipped(checkpoints[-1], start, start + self._stride))
        self._checkpoints = checkpoints

    def _flipped(self, mask: int, start: int, end: int) -> int:
        for _, _, slot in self._sorted[start:end]:
            mask ^= 1 << slot
        return mask


def _outline(intervals: Iterable[tuple[Cut, Cut]]) -> Iterator[Cut]:
    """The ends of the intervals' union: flips would cancel where two intervals overlap."""
    (low, high), *rest = sorted(intervals)
    yield low
    for next_low, next_high in rest:
        if next_low > high:
            yield from (high, next_low)
        high = max(high, next_high)
    yield high
