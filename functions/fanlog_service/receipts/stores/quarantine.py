"""Receipts that could not be applied, in the Outbound table. They never expire."""

from collections.abc import Iterable, Iterator

import msgspec
from msgspec import Struct, field

from fanlog_service.aws.items import Item, Key
from fanlog_service.aws.table import chunks
from fanlog_service.ids import digest, shard, time_hex
from fanlog_service.platform import Platform
from fanlog_service.receipts.correlation import ClaimKey, QuarantineReason
from fanlog_service.receipts.receipt import AdmittedReceipt
from fanlog_service.topology import OUTBOUND_TABLE

_PAGE = 25


class Quarantined(Struct, frozen=True):
    admitted: AdmittedReceipt = field(name="arrival")
    reason: QuarantineReason
    waits_for: ClaimKey

    @property
    def id(self) -> str:
        """The same for the same bytes, so that a provider's retries are one entry."""
        receipt = self.admitted.receipt
        return digest(self.waits_for, self.reason, receipt.raw, receipt.piece, receipt.attempt_id, digits=24)

    @property
    def position(self) -> str:
        return f"{time_hex(self.admitted.at)}#{self.admitted.position:06x}#{self.id}"


_decode = msgspec.msgpack.Decoder(Quarantined).decode


def quarantined_in(item: Item) -> Quarantined | None:
    return _decode(item["doc"]) if item["pk"].startswith("HELD#") else None


def _partition(key: ClaimKey) -> str:
    return f"HELD#{digest(*key)}"


def _key(entry: Quarantined) -> Key:
    """Stored under the reference, for its registration to find. What no registration frees stands alone."""
    if entry.reason == "unknownReference":
        return Key(_partition(entry.waits_for), entry.id)
    return Key(f"HELD#{entry.id}")


class QuarantineStore:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._table = platform.table(OUTBOUND_TABLE)
        self._shards = platform.settings.receipt_shards

    def add(self, entries: Iterable[Quarantined]) -> None:
        self._table.write_each(
            self._table.put(
                _key(entry),
                {
                    "doc": msgspec.msgpack.encode(entry),
                    "ipk": f"HELD#{entry.admitted.route_id}#{shard(entry.id, self._shards)}",
                    "isk": entry.position,
                },
            )
            for entry in entries
        )

    def remove(self, entries: Iterable[Quarantined]) -> None:
        self._table.write_each(self._table.delete(_key(entry)) for entry in entries)

    def waiting_for(self, key: ClaimKey) -> list[Quarantined]:
        return [_decode(item["doc"]) for item in self._table.query(_partition(key))]

    def absent(self, entries: Iterable[Quarantined]) -> list[Quarantined]:
        """Those that are not stored yet, each once."""
        by_key = {_key(entry): entry for entry in entries}
        stored = self._table.get_many(by_key)
        return [entry for key, entry in by_key.items() if key not in stored]

    def of_route(
        self, route_id: str, after: str | None, newest_first: bool = False
    ) -> Iterator[tuple[str, Quarantined]]:
        """Each entry with its position, in the order of arrival, as far as the index knows."""
        for entries in chunks(self._indexed(route_id, after, newest_first), _PAGE):
            items = self._table.get_many(map(Key.of, entries))
            for entry in entries:
                if item := items.get(Key.of(entry)):
                    yield entry["isk"], _decode(item["doc"])

    def positions(self, route_id: str, after: str | None) -> Iterator[str]:
        """From the index alone, which is enough to count them."""
        return (entry["isk"] for entry in self._indexed(route_id, after, descending=False))

    def _indexed(self, route_id: str, after: str | None, descending: bool) -> Iterable[Item]:
        shards = (
            self._table.query(
                f"HELD#{route_id}#{number}", after=after, descending=descending, page_size=_PAGE, index=True
            )
            for number in range(self._shards)
        )
        return self._platform.merged(shards, "isk", descending)
