"""Match a wildcard against all of a column's strings at once.

The strings are joined, with a gap after each, and read once by an automaton. From then on a set of places
in that text is an integer with one bit for each byte, so a piece of a wildcard costs a few integer
operations, however many strings there are and however often it occurs.
"""

import struct
from functools import cached_property

from fanlog_service.filtering.automaton import Automaton
from fanlog_service.filtering.budget import Budget
from fanlog_service.filtering.patterns import Wildcard
from fanlog_service.filtering.values import GAP

_GAP_AS_ONE = bytes(b"01"[byte == GAP[0]] for byte in range(256))
_CLEAR_BIT_AS_ONE = [bytes(b"10"[byte >> bit & 1] for byte in range(256)) for bit in range(8)]


def steps_to_scan(size: int) -> int:
    return 20 + size // 2


class Scan:
    def __init__(self, automaton: Automaton, strings: list[bytes], budget: Budget) -> None:
        self._text = GAP.join(strings) + GAP
        budget.spend(steps_to_scan(len(self._text)))
        self._automaton = automaton
        self._budget = budget
        self._ranks = automaton.scan(self._text)
        self.found = automaton.found(self._ranks)
        budget.spend(len(self.found))

    def any_matches(self, wildcard: Wildcard) -> bool:
        return wildcard.pieces[0] in self.found if len(wildcard.pieces) == 1 else self._matching(wildcard) > 0

    def all_match(self, wildcards: tuple[Wildcard, ...]) -> bool:
        matched = 0
        for wildcard in wildcards:
            matched |= self._matching(wildcard)
        return matched == self._gaps

    def _matching(self, wildcard: Wildcard) -> int:
        """The gaps that follow the strings which it matches."""
        self._budget.spend(1)
        if not self.found.issuperset(wildcard.pieces):
            return 0
        self._budget.spend(len(wildcard.pieces) * (8 + len(self._text) // 2048))
        gaps = self._gaps
        starts = (1 << len(self._text)) - 1
        for piece in wildcard.pieces:
            ends = (starts << len(piece) - 1) & self._ends_of(piece)
            # In each string the subtraction borrows from the gap, and flips every bit above the first end.
            # The leftmost place for a piece leaves the most room for the rest, so no other is needed.
            starts = (gaps - ends) ^ ends
        return (starts & gaps) ^ gaps

    def _ends_of(self, piece: bytes) -> int:
        ranks = self._automaton.ending_with(piece)
        return self._ranked_below(ranks.stop) ^ self._ranked_below(ranks.start)

    def _ranked_below(self, rank: int) -> int:
        """Compares every place's rank with this one, a binary digit at a time from the lowest."""
        below = 0
        for digit, clear in enumerate(self._clear_digits):
            below = below | clear if rank >> digit & 1 else below & clear
        return below

    @cached_property
    def _clear_digits(self) -> list[int]:
        """For each binary digit of a rank, the places where it is 0. A mask for each piece would not fit."""
        packed = struct.pack(f"<{len(self._ranks)}I", *self._ranks)
        return [
            _mask(packed[digit // 8 :: 4], _CLEAR_BIT_AS_ONE[digit % 8])
            for digit in range(len(self._automaton.pieces).bit_length())
        ]

    @cached_property
    def _gaps(self) -> int:
        return _mask(self._text, _GAP_AS_ONE)


def _mask(places: bytes, as_digit: bytes) -> int:
    return int(places.translate(as_digit)[::-1], 2)
