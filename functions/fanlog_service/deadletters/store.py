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
from fanlog_service.messages.model import Place, published_at
from fanlog_service.platform import Platform
from fanlog_service.queues.envelope import Delivery
from fanlog_service.topology import DELIVERIES_TABLE

SHARDS = 4
# An offset has at most ten hex digits, and a time has eleven.
FIFO_ID_PREFIX = "dl_0000"

_ID = re.compile(r"dl_[0-9a-f]{45}")


class DeadLetter(msgspec.Struct, frozen=True):
    id: str
    subscription_id: str
    delivery: Delivery
    reason: str
    attempts: int
    last_error: str | None
    dead_lettered_at: float = msgspec.field(name="filed_at")


_decode = msgspec.msgpack.Decoder(DeadLetter).decode


class Footprint(NamedTuple):
    size: int
    gone: bool
    """It has expired, or was removed."""


def dead_letter_id(subscription_id: str, delivery: Delivery, fifo: bool) -> str:
    """Stable for one run. FIFO letters sort by offset, as clocks may not agree with it."""
    message = delivery.message
    prefix = id_prefix(message.id, message.place if fifo else None)
    return prefix + digest(subscription_id, message.id, delivery.run, digits=30)


def id_prefix(message_id: str, fifo_place: Place | None) -> str:
    """What the ids of all of a message's letters start with."""
    rank = fifo_place.offset if fifo_place else int(time_hex(published_at(message_id)), 16)
    return f"dl_{rank:014x}{message_id[-1]}"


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

    def letters(
        self, after: str | None, page_size: int = 30, *, prefix: str = "", descending: bool = False
    ) -> Iterator[DeadLetter]:
        return self._letters(
            self._merged(self._name, after, page_size, index=False, prefix=prefix, descending=descending)
        )

    def letters_of(
        self,
        subscription_ids: Iterable[str],
        after: str | None,
        *,
        prefix: str = "",
        descending: bool = False,
    ) -> Iterator[DeadLetter]:
        """Through the index, which may lack a letter that was written a moment ago."""
        listed = (
            self._entries_of(each, after, prefix=prefix, descending=descending) for each in subscription_ids
        )
        return self._listed(heapq.merge(*listed, key=lambda entry: entry["sk"], reverse=descending))

    def newest_of(self, subscription_id: str) -> Iterator[DeadLetter]:
        """Through the index, the latest message first."""
        return self.letters_of([subscription_id], None, descending=True)

    def of_message(self, subscription_id: str, message_id: str, fifo_place: Place | None) -> list[DeadLetter]:
        """Through the index. Each of a message's runs may have left one."""
        letters = self.letters_of([subscription_id], None, prefix=id_prefix(message_id, fifo_place))
        return [letter for letter in letters if letter.delivery.message.id == message_id]

    def stored(self, after: str | None) -> Iterator[DeadLetter]:
        """Like `letters`, with those that have expired and are still waiting for TTL."""
        return (_decode(item["doc"]) for item in self._merged(self._name, after, 30, index=False))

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

    def _listed(self, entries: Iterable[Item]) -> Iterator[DeadLetter]:
        for some in chunks(entries, 25):
            found = {letter.id: letter for letter in self.get_many(entry["sk"] for entry in some)}
            yield from (found[entry["sk"]] for entry in some if entry["sk"] in found)

    def _entries_of(
        self,
        subscription_id: str,
        after: str | None,
        page_size: int = 100,
        *,
        prefix: str = "",
        descending: bool = False,
    ) -> Iterable[Item]:
        name = f"{self._name}#{subscription_id}"
        return self._merged(name, after, page_size, index=True, prefix=prefix, descending=descending)

    def _footprint(self, item: Item) -> Footprint:
        return Footprint(len(item["doc"]), gone=not _is_live(item, self._platform.clock.now()))

    def _merged(
        self,
        name: str,
        after: str | None,
        page_size: int,
        *,
        index: bool,
        prefix: str = "",
        descending: bool = False,
    ) -> Iterable[Item]:
        shards = [
            self._table.query(
                f"{name}#{n}",
                after=after,
                page_size=page_size,
                index=index,
                prefix=prefix,
                descending=descending,
            )
            for n in range(SHARDS)
        ]
        return heapq.merge(*shards, key=lambda item: item["sk"], reverse=descending)

    def _letters(self, items: Iterable[Item]) -> Iterator[DeadLetter]:
        now = self._platform.clock.now()
        return (_decode(item["doc"]) for item in items if _is_live(item, now))


def _is_live(item: Item, now: float) -> bool:
    return "ttl" not in item or item["ttl"] > now
