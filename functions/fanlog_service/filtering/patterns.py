"""What a policy can ask of one value."""

from msgspec import Struct

from fanlog_service.filtering.values import Key

# A cut in the number line: (5, BEFORE) < (5, AT) < (5, AFTER). Open and closed bounds then compare alike.
Cut = tuple[float, int]
BEFORE, AT, AFTER = 0, 1, 2


class OneOf(Struct, frozen=True):
    keys: frozenset[Key]


class Prefix(Struct, frozen=True):
    text: str


class Suffix(Struct, frozen=True):
    text: str


class IgnoringCase(Struct, frozen=True):
    lowered: str


class Wildcard(Struct, frozen=True, cache_hash=True):
    """Accepts a string whose framed form holds these pieces, in order and without overlap."""

    pieces: tuple[bytes, ...]


class Numeric(Struct, frozen=True):
    low: Cut
    high: Cut


class Network(Struct, frozen=True):
    low: Cut
    high: Cut


class Present(Struct, frozen=True):
    pass


class Absent(Struct, frozen=True):
    """Holds for a key that has no value at all, and so for no value."""


class AnythingBut(Struct, frozen=True, cache_hash=True):
    excluded: tuple[OneOf] | tuple[Prefix, ...] | tuple[Suffix, ...]


class AnythingButWildcards(Struct, frozen=True, cache_hash=True):
    excluded: tuple[Wildcard, ...]


# A simple pattern is answered by a lookup, and a searched one only by reading through the strings.
Simple = OneOf | Prefix | Suffix | IgnoringCase | Numeric | Network | Present | Absent | AnythingBut
Searched = Wildcard | AnythingButWildcards
Exclusion = AnythingBut | AnythingButWildcards
Pattern = Simple | Searched
