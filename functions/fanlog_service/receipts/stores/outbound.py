"""Ledgers and their projections, in the Outbound table."""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

import msgspec

from fanlog_service.aws.items import Item, Key
from fanlog_service.aws.table import ABSENT, Write, unchanged
from fanlog_service.ids import digest, shard, time_hex
from fanlog_service.platform import Platform
from fanlog_service.receipts.effects import Effects, apply_all
from fanlog_service.receipts.ledger import Fact, Outbound, fold
from fanlog_service.topology import OUTBOUND_TABLE

# A transaction takes 100 writes.
MAX_FACTS_PER_APPEND = 50
# One message to many sms subscriptions gives all their outbounds the same clientRef.
MAX_CLIENT_REF_SHARDS = 16

_OUTBOUND = "OUTBOUND#"
_FACT = "FACT#"
_decode = msgspec.json.Decoder(Outbound).decode
_decode_fact = msgspec.json.Decoder(Fact).decode


class Due(NamedTuple):
    outbound_id: str
    position: str


def _key(outbound_id: str) -> Key:
    return Key(_OUTBOUND + outbound_id, "STATE")


def _fact_key(outbound_id: str, sequence: int) -> Key:
    return Key(_OUTBOUND + outbound_id, f"{_FACT}{sequence:06}")


def _client_partition(account_id: str, client_ref: str, number: int) -> str:
    return f"CLIENT#{digest(account_id, client_ref)}#{number}"


def _holds(item: Item, outbound: Outbound) -> bool:
    try:
        return bool(_decode(item["doc"]) == outbound and item["rev"] == outbound.length)
    except (KeyError, msgspec.DecodeError):
        return False


def effects_in(item: Item) -> Effects:
    return msgspec.json.decode(item["news"], type=Effects)


class OutboundStore:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._table = platform.table(OUTBOUND_TABLE)
        self.due_shards = platform.settings.receipt_shards
        self._client_shards = min(self.due_shards, MAX_CLIENT_REF_SHARDS)

    def get(self, outbound_id: str) -> Outbound | None:
        item = self._table.get(_key(outbound_id))
        return _decode(item["doc"]) if item else None

    def get_many(self, outbound_ids: Iterable[str]) -> dict[str, Outbound]:
        items = self._table.get_many(map(_key, outbound_ids)).values()
        return {outbound.id: outbound for outbound in (_decode(item["doc"]) for item in items)}

    def ledger(self, outbound_id: str) -> list[Fact]:
        return [_decode_fact(item["doc"]) for item in self._table.query(_key(outbound_id).pk, prefix=_FACT)]

    def append(self, before: Outbound | None, facts: Sequence[Fact], *also: Write) -> Outbound:
        """Commit facts, their sequence numbers and the new state together. Raises `ConditionFailed` if the
        outbound is no longer as it was read."""
        after, effects = apply_all(before, facts)
        length = before.length if before else 0
        writes = [self._projecting(after, length, effects), *also]
        for sequence, fact in enumerate(facts, length + 1):
            doc = msgspec.json.encode(fact)
            writes.append(self._table.put(_fact_key(after.id, sequence), {"doc": doc}, ABSENT))
        if before is None and (client_ref := after.identity.client_ref):
            number = shard(after.id, self._client_shards)
            partition = _client_partition(after.identity.account_id, client_ref, number)
            writes.append(self._table.put(Key(partition, after.id), {}))
        self._table.write(*writes)
        return after

    def with_client_ref(
        self, account_id: str, client_ref: str, after_id: str | None, page: int
    ) -> Iterator[str]:
        def start(number: int) -> Iterator[Item]:
            partition = _client_partition(account_id, client_ref, number)
            entries = self._table.query(partition, after=after_id, page_size=page)
            return chain(list(islice(entries, 1)), entries)

        shards = self._platform.parallel(start, range(self._client_shards))
        return (entry["sk"] for entry in heapq.merge(*shards, key=lambda entry: entry["sk"]))

    def due(self, number: int, until: float, after: str | None, limit: int) -> list[Due]:
        """Live outbounds of one shard whose deadline has passed, as far as the index knows."""
        between = ("0", time_hex(until) + "~")
        entries = self._table.query(
            f"DUE#{number}", between=between, after=after, page_size=limit, index=True
        )
        return [Due(entry["pk"].removeprefix(_OUTBOUND), entry["isk"]) for entry in islice(entries, limit)]

    def all_ids(self) -> Iterator[str]:
        """Every outbound that has a ledger, by a scan of the whole table."""
        first_fact = _fact_key("", 1).sk
        return (item["pk"].removeprefix(_OUTBOUND) for item in self._table.scan() if item["sk"] == first_fact)

    def rebuild(self, outbound_id: str) -> bool | None:
        """Make the projection equal to the ledger's fold. Says whether it differed; None without a ledger."""

        def attempt() -> bool | None:
            # Read first, so that a fact which lands in between fails the write.
            stored = self._table.get(_key(outbound_id)) or {}
            if not (facts := self.ledger(outbound_id)):
                return None
            outbound = fold(facts)
            if _holds(stored, outbound):
                return False
            self._table.write(self._projecting(outbound, stored.get("rev", 0), Effects()))
            return True

        return self._table.retrying(attempt)

    def _projecting(self, outbound: Outbound, rev: int, effects: Effects) -> Write:
        values: dict[str, object] = {"doc": msgspec.json.encode(outbound), "rev": outbound.length}
        if outbound.live:
            values["ipk"] = f"DUE#{shard(outbound.id, self.due_shards)}"
            values["isk"] = f"{time_hex(outbound.attempt.deadline)}#{outbound.id}"
        # On the state rather than on the facts, because a stream keeps order only within an item.
        if effects.notices or effects.counts:
            values |= {"news": msgspec.json.encode(effects), "announce": "yes"}
        return self._table.put(_key(outbound.id), values, unchanged(rev))
