"""The attempt log. A batch's attempts share one compressed item per outcome, so a success is nearly free."""

import heapq
import zlib
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Literal, get_args

import msgspec
from msgspec import Struct

from fanlog_service.aws.items import Item, Key
from fanlog_service.clock import DAY, MINUTE
from fanlog_service.ids import random_hex, time_hex
from fanlog_service.messages.model import published_at
from fanlog_service.platform import Platform
from fanlog_service.topology import DELIVERIES_TABLE

Outcome = Literal["delivered", "failed"]

SHARDS = 4
# A further shard, of successes that `CounterStore` adds up later.
UNCOUNTED_SHARD = SHARDS
KEEP_SECONDS = 7 * DAY
# A purge finds delivery states through the attempts, so those that left one are kept, unlisted, until it
# has expired: up to twelve days in a queue, and fifteen more.
KEEP_WITH_STATES_SECONDS = 30 * DAY
# A success this soon after publishing is found by searching the log, and needs no state.
PROMPT_SECONDS = 2 * MINUTE


class Attempt(Struct, frozen=True, array_like=True, omit_defaults=True):
    message_id: str
    number: int
    at: float
    duration_ms: int
    status_code: int | None
    error: str | None
    response: str | None
    test: bool = False


_decode = msgspec.msgpack.Decoder(list[Attempt]).decode


def outcome_of(attempt: Attempt) -> Outcome:
    return "failed" if attempt.error else "delivered"


def is_prompt(message_id: str, logged_at: float) -> bool:
    return 0 <= logged_at - published_at(message_id) < PROMPT_SECONDS


def position_at(moment: float) -> str:
    """From which `newest_first` gives the attempts that were logged until then."""
    return time_hex(moment) + "~"


def _partition(subscription_id: str, outcome: Outcome, shard: int) -> str:
    return f"ATTEMPTS#{subscription_id}#{outcome}#{shard}"


def _partitions(subscription_id: str, outcomes: Iterable[Outcome]) -> list[str]:
    return [
        _partition(subscription_id, outcome, n)
        for outcome in outcomes
        for n in range(SHARDS + (outcome == "delivered"))
    ]


def _unpacked(item: Item) -> list[Attempt]:
    return _decode(zlib.decompress(item["doc"]))


class AttemptLog:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._table = platform.table(DELIVERIES_TABLE)

    def add(
        self,
        subscription_id: str,
        attempts: Sequence[Attempt],
        now: float,
        counted: bool = True,
        with_states: bool = False,
    ) -> None:
        rng = self._platform.rng
        for outcome in ("delivered", "failed"):
            if packed := [attempt for attempt in attempts if outcome_of(attempt) == outcome]:
                shard = rng.randrange(SHARDS) if counted else UNCOUNTED_SHARD
                partition = _partition(subscription_id, outcome, shard)
                values = {
                    "doc": zlib.compress(msgspec.msgpack.encode(packed), 1),
                    "ttl": int(now + (KEEP_WITH_STATES_SECONDS if with_states else KEEP_SECONDS)),
                }
                self._table.write(self._table.put(Key(partition, time_hex(now) + random_hex(rng, 8)), values))

    def uncounted(self, subscription_id: str, after: str | None, until: float) -> tuple[int, str | None]:
        """How many successes were logged as not counted, and the position of the last."""
        partition = _partition(subscription_id, "delivered", UNCOUNTED_SHARD)
        items = list(self._table.query(partition, between=("0", position_at(until)), after=after))
        return sum(len(_unpacked(item)) for item in items), items[-1]["sk"] if items else after

    def newest_first(
        self, subscription_id: str, outcomes: Iterable[Outcome], after: str | None
    ) -> Iterator[tuple[str, Attempt]]:
        """Each with its position: its item's sort key, and its place in the item."""
        now = self._platform.clock.now()
        span = (time_hex(now - KEEP_SECONDS), after or "~")
        shards = [
            self._table.query(each, between=span, descending=True, page_size=25)
            for each in _partitions(subscription_id, outcomes)
        ]
        for item in heapq.merge(*shards, key=lambda item: item["sk"], reverse=True):
            for index, attempt in reversed(list(enumerate(_unpacked(item)))):
                position = f"{item['sk']}.{index:04d}"
                if after is None or position < after:
                    yield position, attempt

    def stored(self, subscription_id: str, limit: int) -> dict[Key, list[Attempt]]:
        """Up to `limit` items of any age, for a purge."""
        shards = (
            self._table.query(each, page_size=limit)
            for each in _partitions(subscription_id, get_args(Outcome))
        )
        return {Key.of(item): _unpacked(item) for item in islice(chain.from_iterable(shards), limit)}

    def erase(self, keys: Iterable[Key]) -> None:
        self._table.write_each(map(self._table.delete, keys))

    def prompt_success(self, subscription_id: str, message_id: str) -> Attempt | None:
        start = published_at(message_id)
        span = (time_hex(start), time_hex(start + PROMPT_SECONDS + 1))
        shards = [
            self._table.query(each, between=span) for each in _partitions(subscription_id, ["delivered"])
        ]
        # In time order across the shards, since a success usually follows its publish closely.
        items = heapq.merge(*shards, key=lambda item: item["sk"])
        return next((a for item in items for a in _unpacked(item) if a.message_id == message_id), None)
