"""Requests to the reconciler: one for each queue that may have to change, kept until it has."""

from collections.abc import Iterator
from typing import NamedTuple

from fanlog_service.aws.items import Item, Key
from fanlog_service.aws.table import When, Write
from fanlog_service.ids import random_hex, shard
from fanlog_service.platform import Platform
from fanlog_service.topology import CONTROL_TABLE

SHARDS = 2


class ReconcileRequest(NamedTuple):
    queue_name: str
    stamp: str
    requested_at: float
    confirm: bool
    """Whether a confirmation request is to go out once the queue exists."""


def _key(queue_name: str) -> Key:
    return Key(f"RECONCILE#{shard(queue_name, SHARDS)}", queue_name)


def _request(item: Item) -> ReconcileRequest:
    return ReconcileRequest(item["sk"], item["stamp"], item["noted_at"], bool(item.get("confirm")))


class ReconcileRequestStore:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._table = platform.table(CONTROL_TABLE)

    def requesting(self, queue_name: str, *, confirm: bool = False) -> Write:
        values = {"stamp": random_hex(self._platform.rng, 16), "noted_at": self._platform.clock.now()}
        return self._table.update(_key(queue_name), assign={**values, **({"confirm": 1} if confirm else {})})

    def add(self, queue_name: str) -> None:
        self._table.write(self.requesting(queue_name))

    def get(self, queue_name: str) -> ReconcileRequest | None:
        item = self._table.get(_key(queue_name))
        return _request(item) if item else None

    def all(self) -> Iterator[ReconcileRequest]:
        for number in range(SHARDS):
            yield from map(_request, self._table.query(f"RECONCILE#{number}"))

    def complete(self, request: ReconcileRequest) -> bool:
        """Remove the request, unless it has been written or removed since it was read."""
        same = When("stamp = :stamp", {":stamp": request.stamp})
        return self._table.try_write(self._table.delete(_key(request.queue_name), same))
