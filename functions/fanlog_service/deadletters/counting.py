"""How many dead letters wait. The letters themselves are read, because no counter could follow expiry."""

from typing import NamedTuple

from fanlog_service.deadletters.store import SHARDS, DeadLetterQueue

MAX_COUNTED = 1000
FULL_COUNTS_PER_REQUEST = 5
# Counting a letter reads all of it, so toward the limit a large one weighs as several.
BYTES_PER_WEIGHT = 8 * 1024


class Waiting(NamedTuple):
    letters: int
    capped: bool
    """Counting stopped early, so there may be more."""


class LetterCounter:
    """Serves one request. Once that has read its allowance, each further count stops at one letter."""

    def __init__(self) -> None:
        self._allowance = FULL_COUNTS_PER_REQUEST * MAX_COUNTED

    def count(self, queue: DeadLetterQueue, subscription_id: str | None = None) -> Waiting:
        limit = max(1, min(self._allowance, MAX_COUNTED))
        letters = weight = 0
        capped = False
        for size, expired in queue.footprints(subscription_id, limit // SHARDS + 1):
            if capped := weight >= limit:
                break
            letters += not expired
            weight += 1 + size // BYTES_PER_WEIGHT
        self._allowance -= weight
        return Waiting(letters, capped)
