"""Requests to the reconciler: one for each queue that may have to change, kept until it has."""

from collections.abc import Iterable
from itertools import chain, islice
from typing import Literal, NamedTuple, get_args

from fanlog_service.aws.items import Item, Key
from fanlog_service.aws.table import When, Write
from fanlog_service.ids import random_hex, shard
from fanlog_service.platform import Platform
from fanlog_service.topology import CONTROL_TABLE

SHARDS = 2

Flag = Literal["confirm", "resume", "unmapped"]
"""`confirm`: a confirmation request is to go out once the queue exists. `resume`: its worker is to be woken.
`unmapped`: it was deleted with no mapping, so Lambda need not be asked for one."""


class ReconcileRequest(NamedTuple):
    queue_name: str
    stamp: str
    requested_at: float
    flags: frozenset[Flag]


def _key(queue_name: str) -> Key:
    return Key(f"RECONCILE#{shard(queue_name, SHARDS)}", queue_name)


def _request(item: Item) -> ReconcileRequest:
    flags = frozenset(flag for flag in get_args(Flag) if item.get(flag))
    return ReconcileRequest(item["sk"], item["stamp"], item["noted_at"], flags)


class ReconcileRequestStore:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._table = platform.table(CONTROL_TABLE)

    def requesting(self, queue_name: str, flags: Iterable[Flag] = ()) -> Write:
        values = {"stamp": random_hex(self._platform.rng, 16), "noted_at": self._platform.clock.now()}
        return self._table.update(_key(queue_name), assign={**values, **dict.fromkeys(flags, 1)})

    def add(self, queue_name: str, flags: Iterable[Flag] = ()) -> None:
        self._table.write(self.requesting(queue_name, flags))

    def get(self, queue_name: str) -> ReconcileRequest | None:
        item = self._table.get(_key(queue_name))
        return _request(item) if item else None

    def sample(self, limit: int) -> list[ReconcileRequest]:
        """All, or `limit` from each shard. It starts at a random name, so none is passed over for ever."""
        start = f"sub_{random_hex(self._platform.rng, 8)}"
        requests: list[ReconcileRequest] = []
        for partition in (f"RECONCILE#{number}" for number in range(SHARDS)):
            halves = (
                self._table.query(partition, between=each, page_size=limit)
                for each in ((start, "~"), ("0", start))
            )
            requests += map(_request, islice(chain.from_iterable(halves), limit))
        return requests

    def complete(self, request: ReconcileRequest) -> bool:
        """Remove the request, unless it has been written or removed since it was read."""
        same = When("stamp = :stamp", {":stamp": request.stamp})
        return self._table.try_write(self._table.delete(_key(request.queue_name), same))
