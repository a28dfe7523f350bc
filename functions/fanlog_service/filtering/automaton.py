"""An Aho-Corasick automaton, which finds many pieces of text in one pass.

The libraries report every occurrence, and the pieces `a`, `aa`, `aaa`... occur hundreds of times at each
byte of `aaaa...`. This one reports only the longest piece that ends at each byte, which implies the rest.
"""

from bisect import bisect_left
from collections.abc import Iterable


class Automaton:
    """Pieces are ranked from 1 by their reversed bytes, so those that end alike have neighbouring ranks."""

    def __init__(self, pieces: Iterable[bytes]) -> None:
        self._backwards = sorted({b"", *(piece[::-1] for piece in pieces)})
        self.pieces = [piece[::-1] for piece in self._backwards]
        self.ranks = {piece: rank for rank, piece in enumerate(self.pieces)}
        # A state is a prefix of some piece. For each byte, the state to which it leads from each other.
        self._edges: list[dict[int, int]] = [{} for _ in range(256)]
        self._fallbacks = [0]
        self._longest = [0]
        self._next_shorter = [0] * len(self.pieces)
        self._build()

    def scan(self, text: bytes) -> list[int]:
        """For each byte, the rank of the longest piece that ends there, or 0."""
        edges, fallbacks, longest = self._edges, self._fallbacks, self._longest
        state, ranks = 0, []
        for byte in text:
            targets = edges[byte]
            while state and state not in targets:
                state = fallbacks[state]
            state = targets.get(state, 0)
            ranks.append(longest[state])
        return ranks

    def found(self, scanned: list[int]) -> set[bytes]:
        """Every piece that occurs in a scanned text."""
        ranks = {0}
        for rank in set(scanned):
            while rank not in ranks:
                ranks.add(rank)
                rank = self._next_shorter[rank]
        return {self.pieces[rank] for rank in ranks if rank}

    def ending_with(self, piece: bytes) -> range:
        """The ranks that a scan gives to the bytes at which this piece ends."""
        first, backwards = self.ranks[piece], piece[::-1]
        end = bisect_left(self._backwards, True, first, key=lambda other: not other.startswith(backwards))
        return range(first, end)

    def _build(self) -> None:
        """One byte of every piece at a time, because a state falls back to a shorter one."""
        edges, fallbacks, longest = self._edges, self._fallbacks, self._longest
        growing, depth = [(piece, 0) for piece in self.pieces[1:]], 0
        while growing:
            unfinished = []
            for piece, parent in growing:
                targets = edges[piece[depth]]
                if parent not in targets:
                    shorter = fallbacks[parent]
                    while shorter and shorter not in targets:
                        shorter = fallbacks[shorter]
                    fallback = targets.get(shorter, 0)
                    targets[parent] = len(fallbacks)
                    fallbacks.append(fallback)
                    longest.append(longest[fallback])
                state = targets[parent]
                if len(piece) > depth + 1:
                    unfinished.append((piece, state))
                else:
                    rank = self.ranks[piece]
                    self._next_shorter[rank], longest[state] = longest[state], rank
            growing, depth = unfinished, depth + 1
