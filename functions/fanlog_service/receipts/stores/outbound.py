"""Ledgers and their projections, in the Outbound table."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import msgspec

from fanlog_service.aws.items import Item, Key
from fanlog_service.aws.table import ABSENT, Write, unchanged
from fanlog_service.clock import DAY
from fanlog_service.ids import shard, time_hex
from fanlog_service.platform import Platform
from fanlog_service.receipts.effects import Effects, apply_all
from fanlog_service.receipts.ledger import Fact, Outbound, fold
from fanlog_service.receipts.stores.lookups import OutboundLookups
from fanlog_service.topology import OUTBOUND_TABLE

# A transaction takes 100 writes.
MAX_FACTS_PER_APPEND = 50
MAX_FACTS_PER_ERASURE = 80
# Longer than any claim on its references: the longest deadline, the longest grace, and 14 days more.
KEEP_ERASED_SECONDS = 150 * DAY

_OUTBOUND = "OUTBOUND#"
_FACT = "FACT#"
_decode = msgspec.json.Decoder(Outbound).decode
_decode_fact = msgspec.json.Decoder(Fact).decode


class Due(NamedTuple):
    outbound_id: str
    position: str


class Erased(NamedTuple):
    """All that is remembered, so that a late receipt is dropped and a repeated message is not sent again."""

    may_have_gone: bool


def state_key(outbound_id: str) -> Key:
    return Key(_OUTBOUND + outbound_id, "STATE")


def _fact_key(outbound_id: str, sequence: int) -> Key:
    return Key(_OUTBOUND + outbound_id, f"{_FACT}{sequence:06}")


def text_key(outbound_id: str) -> Key:
    """Where the body of a queued text waits, for as long as it may have to be submitted."""
    return Key(_OUTBOUND + outbound_id, "TEXT")


def outbound_in(item: Item | None) -> Outbound | None:
    """None for any other item, and for what is left of an erased outbound."""
    return _decode(item["doc"]) if item and item["sk"] == "STATE" and "doc" in item else None


def _stored(item: Item) -> Outbound | Erased:
    return outbound_in(item) or Erased(bool(item["gone"]))


def _holds(item: Item, outbound: Outbound) -> bool:
    try:
        return bool(_decode(item["doc"]) == outbound and item["rev"] == outbound.length)
    except (KeyError, msgspec.DecodeError):
        return False


def effects_in(item: Item) -> Effects:
    return msgspec.json.decode(item["news"], type=Effects) if "news" in item else Effects()


class OutboundStore:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._table = platform.table(OUTBOUND_TABLE)
        self.due_shards = platform.settings.receipt_shards
        self._lookups = OutboundLookups(platform)

    def get(self, outbound_id: str) -> Outbound | None:
        return outbound_in(self._table.get(state_key(outbound_id)))

    def get_many(self, outbound_ids: Iterable[str]) -> dict[str, Outbound]:
        return {
            id_: found for id_, found in self.look_up(outbound_ids).items() if isinstance(found, Outbound)
        }

    def get_or_erased(self, outbound_id: str) -> Outbound | Erased | None:
        item = self._table.get(state_key(outbound_id))
        return _stored(item) if item else None

    def look_up(self, outbound_ids: Iterable[str]) -> dict[str, Outbound | Erased]:
        items = self._table.get_many(map(state_key, outbound_ids))
        return {key.pk.removeprefix(_OUTBOUND): _stored(item) for key, item in items.items()}

    def ledger(self, outbound_id: str) -> list[Fact]:
        return [
            _decode_fact(item["doc"]) for item in self._table.query(state_key(outbound_id).pk, prefix=_FACT)
        ]

    def append(self, before: Outbound | None, facts: Sequence[Fact], *also: Write) -> Outbound:
        """Commit facts, their sequence numbers and the new state together. Raises `ConditionFailed` if the
        outbound is no longer as it was read."""
        after, effects = apply_all(before, facts)
        length = before.length if before else 0
        announce = bool(effects.notices or effects.counts) or not before or before.route_id != after.route_id
        state = self._projecting(after, length, effects if announce else None)
        writes = [state, *self._lookups.changing(before, after), *also]
        for sequence, fact in enumerate(facts, length + 1):
            doc = msgspec.json.encode(fact)
            writes.append(self._table.put(_fact_key(after.id, sequence), {"doc": doc}, ABSENT))
        self._table.write(*writes)
        return after

    def dropping_text(self, outbound_id: str) -> Write:
        return self._table.delete(text_key(outbound_id))

    def erase(self, outbound: Outbound, *also: Write) -> None:
        """With its first `MAX_FACTS_PER_ERASURE` facts. Raises `ConditionFailed` if it has changed."""
        ttl = int(self._platform.clock.now() + KEEP_ERASED_SECONDS)
        left = {"gone": int(bool(outbound.gone)), "rev": -1, "ttl": ttl}
        sequences = range(1, min(outbound.length, MAX_FACTS_PER_ERASURE) + 1)
        self._table.write(
            self._table.put(state_key(outbound.id), left, unchanged(outbound.length)),
            *(self._table.delete(_fact_key(outbound.id, sequence)) for sequence in sequences),
            *self._lookups.changing(outbound, None),
            self.dropping_text(outbound.id),
            *also,
        )

    def erase_facts(self, outbound_id: str) -> None:
        facts = self._table.query(state_key(outbound_id).pk, prefix=_FACT)
        self._table.write_each(self._table.delete(Key.of(item)) for item in facts)

    def add_missing_lookups(self, outbounds: Sequence[Outbound]) -> int:
        """For what an earlier release stored. Returns how many lacked some."""
        present = self._table.get_many(key for each in outbounds for key in self._lookups.keys(each))
        lacking = [each.id for each in outbounds if not present.keys() >= set(self._lookups.keys(each))]

        def attempt(outbound_id: str) -> None:
            if latest := self.get(outbound_id):
                as_read = self._table.check(state_key(outbound_id), unchanged(latest.length))
                self._table.write(as_read, *self._lookups.changing(None, latest))

        self._platform.parallel(lambda id_: self._table.retrying(lambda: attempt(id_)), lacking)
        return len(lacking)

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
            stored = self._table.get(state_key(outbound_id)) or {}
            if "gone" in stored or not (facts := self.ledger(outbound_id)):
                return None
            outbound = fold(facts)
            if _holds(stored, outbound):
                return False
            self._table.write(self._projecting(outbound, stored.get("rev", 0), None))
            return True

        return self._table.retrying(attempt)

    def _projecting(self, outbound: Outbound, rev: int, effects: Effects | None) -> Write:
        values: dict[str, object] = {"doc": msgspec.json.encode(outbound), "rev": outbound.length}
        if outbound.live:
            values["ipk"] = f"DUE#{shard(outbound.id, self.due_shards)}"
            values["isk"] = f"{time_hex(outbound.deadline)}#{outbound.id}"
        # On the state rather than on the facts, because a stream keeps order only within an item.
        if effects:
            values |= {"news": msgspec.json.encode(effects), "announce": "yes"}
        return self._table.put(state_key(outbound.id), values, unchanged(rev))
