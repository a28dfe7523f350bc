"""A subscription's progress counters. A batch that is retried may be counted twice."""

import msgspec

from fanlog_service.aws.items import Key
from fanlog_service.platform import Platform
from fanlog_service.topology import DELIVERIES_TABLE

SHARDS = 4


class Counts(msgspec.Struct, frozen=True):
    delivered: int = 0
    failed: int = 0
    dropped: int = 0
    dead_lettered: int = 0


def _keys(subscription_id: str) -> list[Key]:
    return [Key(f"COUNT#{subscription_id}#{number}") for number in range(SHARDS)]


class CounterStore:
    def __init__(self, platform: Platform) -> None:
        self._rng = platform.rng
        self._table = platform.table(DELIVERIES_TABLE)

    def add(self, subscription_id: str, counts: Counts) -> None:
        if amounts := {name: amount for name, amount in msgspec.structs.asdict(counts).items() if amount}:
            self._table.write(self._table.update(self._rng.choice(_keys(subscription_id)), add=amounts))

    def total(self, subscription_id: str) -> Counts:
        items = self._table.get_many(_keys(subscription_id)).values()
        return Counts(*(sum(item.get(name, 0) for item in items) for name in Counts.__struct_fields__))

    def erase(self, subscription_id: str) -> None:
        self._table.write_each(map(self._table.delete, _keys(subscription_id)))
