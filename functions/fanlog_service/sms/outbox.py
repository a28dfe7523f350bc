"""Where the texts of `POST /v1/sms` wait, in the Outbound table.

Each route has a few outboxes, and each outbox has a worker of its own. So no backlog, pace or hanging carrier
is shared with another route. A text waits with the first of its `routeIds` that serves its country.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from math import ceil
from typing import NamedTuple

import msgspec
from msgspec import Struct

from fanlog_service.aws.items import Item, Key
from fanlog_service.aws.table import Write
from fanlog_service.clock import DAY
from fanlog_service.ids import shard, time_hex
from fanlog_service.platform import Platform
from fanlog_service.receipts.carrier_route import CarrierRoute
from fanlog_service.receipts.stores.outbound import text_key
from fanlog_service.topology import OUTBOUND_TABLE

MAX_OUTBOXES = 16
# About what one worker can send. A paced route gets no more workers than it can keep busy.
TEXTS_PER_SECOND = 10

_PARTITION = "OUTBOX#"
_NEW, _LATER = "NEW#", "LATER#"
_NAME = re.compile(r"rte_[0-9a-f]+\.[0-9]+")


class QueuedText(Struct, frozen=True, omit_defaults=True):
    body: str
    route_ids: tuple[str, ...]
    expires_at: float
    has_ttl: bool = False
    failover_on_uncertain: bool = False


class Entry(NamedTuple):
    key: Key
    outbound_id: str
    expires_at: float
    refusals: int
    """How many of its rounds every route has refused."""


def is_outbox(name: str) -> bool:
    return _NAME.fullmatch(name) is not None


def route_of(outbox: str) -> str:
    return outbox.partition(".")[0]


def outbox_in(pk: str) -> str | None:
    """The outbox that an item is an entry of."""
    return pk.removeprefix(_PARTITION) if pk.startswith(_PARTITION) else None


def _entry(item: Item) -> Entry:
    return Entry(Key.of(item), item["sk"].rpartition("#")[2], item["expires"], item["refusals"])


class OutboxStore:
    def __init__(self, platform: Platform) -> None:
        self._table = platform.table(OUTBOUND_TABLE)
        self._most = min(platform.settings.receipt_shards, MAX_OUTBOXES)

    def outboxes(self, route: CarrierRoute) -> int:
        pace = route.max_per_second
        return min(self._most, ceil(pace / TEXTS_PER_SECOND)) if pace else self._most

    def adding(self, route: CarrierRoute, outbound_id: str, text: QueuedText) -> list[Write]:
        """For the transaction that creates the outbound. The entry's stream record wakes the worker."""
        partition = f"{_PARTITION}{route.id}.{shard(outbound_id, self.outboxes(route))}"
        key = Key(partition, f"{_NEW}{time_hex(text.expires_at)}#{outbound_id}")
        # The worker or the sweeper deletes the body. The TTL is for when both have failed to.
        body = {"doc": msgspec.json.encode(text), "ttl": int(text.expires_at + DAY)}
        entry = {**_values(text.expires_at, 0), "announce": "yes"}
        return [self._table.put(text_key(outbound_id), body), self._table.put(key, entry)]

    def due(self, outbox: str, now: float, limit: int) -> list[Entry]:
        """What expires first comes first, so a sign-in code overtakes a broadcast."""
        new = self._query(outbox, (_NEW, f"{_NEW}~"), limit)
        later = self._query(outbox, (_LATER, f"{_LATER}{time_hex(now)}~"), limit)
        return sorted([*new, *later], key=lambda entry: entry.expires_at)[:limit]

    def next_due(self, outbox: str) -> float | None:
        """When the first of those that were postponed is due."""
        for entry in self._query(outbox, (_LATER, f"{_LATER}~"), 1):
            return int(entry.key.sk.split("#")[1], 16) / 1000
        return None

    def texts(self, entries: Sequence[Entry]) -> dict[str, QueuedText]:
        """By outbound. This read waits for a transaction that is under way, so what it finds is whole, with
        its outbound, and what it does not find is no longer to be sent."""
        keys = {entry.outbound_id: text_key(entry.outbound_id) for entry in entries}
        items = self._table.transact_get(keys.values())
        found = ((outbound_id, items[key]) for outbound_id, key in keys.items() if key in items)
        return {outbound_id: msgspec.json.decode(item["doc"], type=QueuedText) for outbound_id, item in found}

    def postpone(self, entry: Entry, until: float) -> None:
        key = Key(entry.key.pk, f"{_LATER}{time_hex(until + 0.001)}#{entry.outbound_id}")
        if key != entry.key:
            moved = self._table.put(key, _values(entry.expires_at, entry.refusals))
            self._table.write(moved, self._table.delete(entry.key))

    def remove(self, entries: Sequence[Entry]) -> None:
        """The bodies first, since only its entry leads to one."""
        self._table.write_each(self._table.delete(text_key(entry.outbound_id)) for entry in entries)
        self._table.write_each(self._table.delete(entry.key) for entry in entries)

    def all_in_use(self) -> set[str]:
        """By a scan of the whole table."""
        return set(filter(None, (outbox_in(item["pk"]) for item in self._table.scan())))

    def _query(self, outbox: str, between: tuple[str, str], limit: int) -> Iterator[Entry]:
        return map(
            _entry, islice(self._table.query(_PARTITION + outbox, between=between, page_size=limit), limit)
        )


def _values(expires_at: float, refusals: int) -> dict[str, object]:
    return {"expires": expires_at, "refusals": refusals, "ttl": int(expires_at + DAY)}
