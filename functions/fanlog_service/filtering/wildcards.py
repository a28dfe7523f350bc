"""The wildcards on one path, of one policy or of many, answered together."""

from collections import Counter
from collections.abc import Iterable

from fanlog_service.filtering.automaton import Automaton
from fanlog_service.filtering.budget import Budget
from fanlog_service.filtering.column import Column
from fanlog_service.filtering.patterns import Searched, Wildcard
from fanlog_service.filtering.scan import Scan, steps_to_scan


class WildcardSet:
    """Tries each wildcard on each string while that is cheap, and otherwise scans the strings once."""

    def __init__(self) -> None:
        self._uses: Counter[Searched] = Counter()
        self._pieces = 0
        self._bytes = 0
        self._compiled: _Compiled | None = None
        self._steps_lost_uncompiled = 0

    def __len__(self) -> int:
        return len(self._uses)

    def count(self, pattern: Searched, change: int) -> None:
        """Add one use of a pattern, or with -1 remove one."""
        self._uses[pattern] += change
        if self._uses[pattern] == max(change, 0):
            pieces = _pieces_of(pattern)
            self._pieces += change * len(pieces)
            self._bytes += change * sum(map(len, pieces))
            self._compiled, self._steps_lost_uncompiled = None, 0
        if not self._uses[pattern]:
            del self._uses[pattern]

    def hits(self, column: Column, budget: Budget) -> set[Searched]:
        """The wildcards that match some value, and the exclusions that exclude every value."""
        strings = column.framed_strings(budget)
        if not strings:
            return set()
        budget.spend(1 + len(strings) // 32)
        size = sum(map(len, strings))
        # At its worst, `find` compares most of a piece at every place.
        steps_to_try = (len(self) + self._pieces) * len(strings) + size * (
            self._pieces * 8 + self._bytes
        ) // 2048
        tester: Scan | _Trial
        if compiled := self._compiled_if_it_saves(steps_to_try - steps_to_scan(size), budget):
            tester = Scan(compiled.automaton, strings, budget)
            candidates = compiled.candidates(tester.found, budget)
        else:
            budget.spend(steps_to_try)
            tester, candidates = _Trial(strings), self._uses
        return {
            pattern
            for pattern in candidates
            if (
                tester.any_matches(pattern)
                if isinstance(pattern, Wildcard)
                else column.only_strings and tester.all_match(pattern.excluded)
            )
        }

    def _compiled_if_it_saves(self, saving: int, budget: Budget) -> "_Compiled | None":
        """Compiling waits until it would have paid for itself, since the set may serve only one message."""
        if saving <= 0:
            return None
        if not self._compiled:
            steps = 4 * self._pieces + self._bytes
            self._steps_lost_uncompiled += saving
            if self._steps_lost_uncompiled > steps:
                budget.spend(steps)
                self._compiled = _Compiled(self._uses)
        return self._compiled


class _Compiled:
    def __init__(self, patterns: Iterable[Searched]) -> None:
        self._by_longest_piece: dict[bytes, list[Searched]] = {}
        pieces: list[bytes] = []
        for pattern in patterns:
            pieces += _pieces_of(pattern)
            for wildcard in _wildcards_of(pattern):
                self._by_longest_piece.setdefault(max(wildcard.pieces, key=len), []).append(pattern)
        self.automaton = Automaton(pieces)

    def candidates(self, found: set[bytes], budget: Budget) -> Iterable[Searched]:
        lists = [self._by_longest_piece.get(piece, ()) for piece in found]
        budget.spend(sum(map(len, lists)))
        return {pattern for patterns in lists for pattern in patterns}


class _Trial:
    """Answers as a `Scan` does, by trying each string."""

    def __init__(self, strings: list[bytes]) -> None:
        self._strings = strings

    def any_matches(self, wildcard: Wildcard) -> bool:
        return any(_matches(wildcard, string) for string in self._strings)

    def all_match(self, wildcards: tuple[Wildcard, ...]) -> bool:
        return all(any(_matches(wildcard, string) for wildcard in wildcards) for string in self._strings)


def _matches(wildcard: Wildcard, string: bytes) -> bool:
    position = 0
    for piece in wildcard.pieces:
        position = string.find(piece, position)
        if position < 0:
            return False
        position += len(piece)
    return True


def _wildcards_of(pattern: Searched) -> tuple[Wildcard, ...]:
    return (pattern,) if isinstance(pattern, Wildcard) else pattern.excluded


def _pieces_of(pattern: Searched) -> list[bytes]:
    return [piece for wildcard in _wildcards_of(pattern) for piece in wildcard.pieces]
