"""Dead letters on their way back to a pull subscription, whose cursor has already passed them."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import msgspec

from fanlog_service.aws.items import Item, Key
from fanlog_service.aws.table import Write, unchanged
from fanlog_service.platform import Platform
from fanlog_service.queues.envelope import Delivery
from fanlog_service.subscriptions.leasing import Lease
from fanlog_service.topology import LOG_TABLE

MAX_COUNTED = 100


class RedrivenLetter(msgspec.Struct, frozen=True):
    delivery: Delivery
    times_handed: int = 0
    lease: Lease | None = None


class StoredLetter(NamedTuple):
    key: Key
    rev: int
    letter: RedrivenLetter


def _partition(subscription_id: str) -> str:
    return f"INBOX#{subscription_id}"


def _stored(item: Item) -> StoredLetter:
    return StoredLetter(Key.of(item), item["rev"], msgspec.msgpack.decode(item["doc"], type=RedrivenLetter))


class Inbox:
    def __init__(self, platform: Platform) -> None:
        self._table = platform.table(LOG_TABLE)

    def adding(self, subscription_id: str, letter_id: str, delivery: Delivery) -> Write:
        values = {"doc": msgspec.msgpack.encode(RedrivenLetter(delivery)), "rev": 1}
        return self._table.put(Key(_partition(subscription_id), letter_id), values)

    def oldest(self, subscription_id: str, limit: int) -> Iterator[StoredLetter]:
        return map(_stored, islice(self._table.query(_partition(subscription_id), page_size=limit), limit))

    def get(self, subscription_id: str, name: str) -> StoredLetter | None:
        item = self._table.get(Key(_partition(subscription_id), name))
        return _stored(item) if item else None

    def depth(self, subscription_id: str) -> int:
        return sum(1 for _ in self.oldest(subscription_id, MAX_COUNTED))

    def save(self, stored: StoredLetter, letter: RedrivenLetter) -> bool:
        values = {"doc": msgspec.msgpack.encode(letter), "rev": stored.rev + 1}
        return self._table.try_write(self._table.put(stored.key, values, unchanged(stored.rev)))

    def remove(self, stored: StoredLetter) -> bool:
        return self._table.try_write(self._table.delete(stored.key, unchanged(stored.rev)))

    def erase_some(self, subscription_id: str) -> bool:
        """Say whether there may be more."""
        keys = [stored.key for stored in self.oldest(subscription_id, MAX_COUNTED)]
        self._table.write_each(map(self._table.delete, keys))
        return len(keys) == MAX_COUNTED
