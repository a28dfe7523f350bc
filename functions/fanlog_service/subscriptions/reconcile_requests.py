"""Notes for the reconciler: one per queue that may not be as it should, kept until it is."""

from collections.abc import Iterator
from typing import NamedTuple

from fanlog_service.aws.items import Item, Key
from fanlog_service.aws.table import When, Write
from fanlog_service.ids import random_hex, shard
from fanlog_service.platform import Platform
from fanlog_service.topology import CONTROL_TABLE

SHARDS = 2


class Note(NamedTuple):
    queue_name: str
    stamp: str
    noted_at: float
    confirm: bool
    """Whether a confirmation request is to go out once the queue exists."""


def _key(queue_name: str) -> Key:
    return Key(f"RECONCILE#{shard(queue_name, SHARDS)}", queue_name)


def _note(item: Item) -> Note:
    return Note(item["sk"], item["stamp"], item["noted_at"], bool(item.get("confirm")))


class NoteStore:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._table = platform.table(CONTROL_TABLE)

    def noting(self, queue_name: str, *, confirm: bool = False) -> Write:
        values = {"stamp": random_hex(self._platform.rng, 16), "noted_at": self._platform.clock.now()}
        return self._table.update(_key(queue_name), assign={**values, **({"confirm": 1} if confirm else {})})

    def add(self, queue_name: str) -> None:
        self._table.write(self.noting(queue_name))

    def get(self, queue_name: str) -> Note | None:
        item = self._table.get(_key(queue_name))
        return _note(item) if item else None

    def all(self) -> Iterator[Note]:
        for number in range(SHARDS):
            yield from map(_note, self._table.query(f"RECONCILE#{number}"))

    def settle(self, note: Note) -> bool:
        """Remove the note, unless it has been written or removed since it was read."""
        same = When("stamp = :stamp", {":stamp": note.stamp})
        return self._table.try_write(self._table.delete(_key(note.queue_name), same))
