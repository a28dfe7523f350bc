"""Dead letters in the Deliveries table, in the order of their messages."""

import heapq
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import msgspec

from fanlog_service.aws.items import Item, Key
from fanlog_service.aws.table import Write, chunks
from fanlog_service.clock import DAY
from fanlog_service.ids import digest, shard, time_hex
from fanlog_service.platform import Platform
from fanlog_service.queues.envelope import Delivery
from fanlog_service.topology import DELIVERIES_TABLE

SHARDS = 4

_ID = re.compile(r"dl_[0-9a-f]{45}")


class DeadLetter(msgspec.Struct, frozen=True):
    id: str
    subscription_id: str
    delivery: Delivery
    reason: str
    attempts: int
    last_error: str | None
    dead_lettered_at: float = msgspec.field(name="filed_at")


class Footprint(NamedTuple):
    size: int
    gone: bool
    """It has expired, or was removed."""


def dead_letter_id(subscription_id: str, delivery: Delivery, fifo: bool) -> str:
    """Stable for one run. FIFO letters sort by offset, as clocks may not agree with it."""
    message = delivery.message
    rank = message.place.offset if fifo and message.place else int(time_hex(message.published_at), 16)
    return f"dl_{rank:014x}{message.id[-1]}{digest(subscription_id, message.id, delivery.run, digits=30)}"


class DeadLetterQueue:
    """One named queue of one account."""

    def __init__(self, platform: Platform, account_id: str, name: str) -> None:
        self._platform = platform
        self._table = platform.table(DELIVERIES_TABLE)
        self._name = f"DLQ#{account_id}#{name}"

    def add(self, letters: Iterable[DeadLetter]) -> None:
        days = self._platform.settings.dead_letter_days
        self._table.write_each(
            self._table.put(
                self._key(letter.id),
                {
                    "doc": msgspec.msgpack.encode(letter),
                    "ipk": f"{self._name}#{letter.subscription_id}#{shard(letter.id, SHARDS)}",
                    "isk": letter.id,
                    "ttl": int(letter.dead_lettered_at + days * DAY) if days else None,
                },
            )
            for letter in letters
        )

    def get_many(self, letter_ids: Iterable[str]) -> list[DeadLetter]:
        return list(self._letters(self._items(letter_ids)))

    def letters(self, after: str | None, page_size: int = 30) -> Iterator[DeadLetter]:
        return self._letters(self._merged(self._name, after, page_size, index=False))

    def letters_of(self, subscription_id: str, after: str | None) -> Iterator[DeadLetter]:
        """Through the index, which may lack a letter that was written a moment ago."""
        return self._letters(self._items_of(subscription_id, after))

    def may_hold(self, subscription_id: str) -> bool:
        """Whether the index lists any letter of the subscription."""
        return any(self._entries_of(subscription_id, None, page_size=1))

    def footprints(self, page_size: int) -> Iterator[Footprint]:
        """One for each stored letter, without decoding any."""
        return map(self._footprint, self._merged(self._name, None, page_size, index=False))

    def footprints_of(self, subscription_id: str, batch_size: int) -> Iterator[Footprint]:
        """One for each entry in the index, which does not know whether its letter has gone."""
        for entries in chunks(self._entries_of(subscription_id, None), batch_size):
            items = self._items(entry["sk"] for entry in entries)
            yield from map(self._footprint, items)
            yield from [Footprint(0, gone=True)] * (len(entries) - len(items))

    def remove(self, letter_ids: Iterable[str]) -> None:
        self._table.write_each(map(self.removing, letter_ids))

    def removing(self, letter_id: str) -> Write:
        return self._table.delete(self._key(letter_id))

    def _key(self, letter_id: str) -> Key:
        return Key(f"{self._name}#{shard(letter_id, SHARDS)}", letter_id)

    def _items(self, letter_ids: Iterable[str]) -> list[Item]:
        items = self._table.get_many(self._key(name) for name in letter_ids if _ID.fullmatch(name))
        return sorted(items.values(), key=lambda item: item["sk"])

    def _items_of(self, subscription_id: str, after: str | None) -> Iterator[Item]:
        for entries in chunks(self._entries_of(subscription_id, after), 25):
            yield from self._items(entry["sk"] for entry in entries)

    def _entries_of(self, subscription_id: str, after: str | None, page_size: int = 100) -> Iterable[Item]:
        return self._merged(f"{self._name}#{subscription_id}", after, page_size, index=True)

    def _footprint(self, item: Item) -> Footprint:
        return Footprint(len(item["doc"]), gone=not _is_live(item, self._platform.clock.now()))

    def _merged(self, name: str, after: str | None, page_size: int, *, index: bool) -> Iterable[Item]:
        shards = [
            self._table.query(f"{name}#{n}", after=after, page_size=page_size, index=index)
            for n in range(SHARDS)
        ]
        return heapq.merge(*shards, key=lambda item: item["sk"])

    def _letters(self, items: Iterable[Item]) -> Iterator[DeadLetter]:
        now = self._platform.clock.now()
        return (msgspec.msgpack.decode(item["doc"], type=DeadLetter) for item in items if _is_live(item, now))


def _is_live(item: Item, now: float) -> bool:
    return "ttl" not in item or item["ttl"] > now
