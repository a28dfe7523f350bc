"""How many dead letters wait. The letters themselves are read, because no counter could follow expiry."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

from fanlog_service.deadletters.store import SHARDS, DeadLetter, DeadLetterQueue, Footprint

MAX_COUNTED = 1000
FULL_COUNTS_PER_REQUEST = 5
# Lower, because clients poll a subscription for its backlog.
MAX_COUNTED_OF_SUBSCRIPTION = 100
# Counting a letter reads all of it, so toward the limit a large one weighs as several.
BYTES_PER_WEIGHT = 8 * 1024
# A letter's size shows only once it is fetched, so a count fetches them in several batches.
_BATCHES = 4


class Waiting(NamedTuple):
    letters: int
    capped: bool
    """Counting stopped early, so there may be more."""


class LetterCounter:
    """Serves one request. Once that has read its allowance, each further count stops at one letter."""

    def __init__(self) -> None:
        self._allowance = FULL_COUNTS_PER_REQUEST * MAX_COUNTED

    def count(self, queue: DeadLetterQueue) -> Waiting:
        limit = max(1, min(self._allowance, MAX_COUNTED))
        waiting, weight = _count(queue.footprints(limit // SHARDS + 1), limit)
        self._allowance -= weight
        return waiting


def count_of(subscription_id: str, queues: Iterable[DeadLetterQueue]) -> Waiting:
    limit = MAX_COUNTED_OF_SUBSCRIPTION
    # One letter past the limit shows that there are more.
    batch_size = limit // _BATCHES + 1
    footprints = chain.from_iterable(queue.footprints_of(subscription_id, batch_size) for queue in queues)
    return _count(footprints, limit)[0]


def weight_of(letter: DeadLetter) -> int:
    return 1 + letter.delivery.message.content.size // BYTES_PER_WEIGHT


def within_weight(letters: Iterable[DeadLetter]) -> Iterator[DeadLetter]:
    """As many of the first letters as one request may search."""
    weight = 0
    for letter in letters:
        yield letter
        if (weight := weight + weight_of(letter)) >= MAX_COUNTED:
            return


def _count(footprints: Iterable[Footprint], limit: int) -> tuple[Waiting, int]:
    """The count, and the weight of what it read."""
    letters = weight = 0
    for size, gone in footprints:
        if weight >= limit:
            return Waiting(letters, capped=True), weight
        letters += not gone
        weight += 1 + size // BYTES_PER_WEIGHT
    return Waiting(letters, capped=False), weight
