"""Cursors in the Log table: one per partition of a pull or FIFO push subscription, made on first use."""

from collections.abc import Iterable
from typing import NamedTuple

import msgspec

from fanlog_service.aws.items import Item, Key
from fanlog_service.aws.table import When
from fanlog_service.ids import random_hex
from fanlog_service.platform import Platform
from fanlog_service.subscriptions.leasing import Cursor, restarted
from fanlog_service.subscriptions.model import Subscription
from fanlog_service.topology import LOG_TABLE


class StoredCursor(NamedTuple):
    key: Key
    stamp: str
    cursor: Cursor


def _key(subscription_id: str, partition: int) -> Key:
    return Key(f"CURSOR#{subscription_id}#{partition}")


def _stored(subscription: Subscription, partition: int, item: Item | None) -> StoredCursor:
    cursor = msgspec.json.decode(item["doc"], type=Cursor) if item else None
    if cursor is None or cursor.epoch < subscription.start.epoch:
        cursor = restarted(cursor, subscription.start.epoch, subscription.start.offsets[partition])
    return StoredCursor(_key(subscription.id, partition), item["stamp"] if item else "-", cursor)


class CursorStore:
    """A cursor may be of a later epoch than the subscription that was read: a seek came in between."""

    def __init__(self, platform: Platform) -> None:
        self._rng = platform.rng
        self._table = platform.table(LOG_TABLE)

    def of_subscription(
        self, subscription: Subscription, partitions: Iterable[int]
    ) -> dict[int, StoredCursor]:
        keys = {partition: _key(subscription.id, partition) for partition in partitions}
        items = self._table.get_many(keys.values())
        return {
            partition: _stored(subscription, partition, items.get(key)) for partition, key in keys.items()
        }

    def in_partition(self, subscriptions: Iterable[Subscription], partition: int) -> dict[str, StoredCursor]:
        keyed = [(subscription, _key(subscription.id, partition)) for subscription in subscriptions]
        items = self._table.get_many(key for _, key in keyed)
        return {s.id: _stored(s, partition, items.get(key)) for s, key in keyed}

    def save(self, stored: StoredCursor, cursor: Cursor) -> StoredCursor | None:
        """Replace the cursor, unless another writer has since it was read."""
        if cursor == stored.cursor:
            return stored
        stamp = random_hex(self._rng, 16)
        # Our own stamp passes, because botocore repeats a write whose reply was lost.
        unmoved = When(
            "attribute_not_exists(pk) OR stamp = :read OR stamp = :own",
            {":read": stored.stamp, ":own": stamp},
        )
        values = {"doc": msgspec.json.encode(cursor), "stamp": stamp}
        saved = self._table.try_write(self._table.put(stored.key, values, unmoved))
        return StoredCursor(stored.key, stamp, cursor) if saved else None

    def erase(self, subscription_id: str, partitions: int) -> None:
        self._table.write_each(self._table.delete(_key(subscription_id, n)) for n in range(partitions))
