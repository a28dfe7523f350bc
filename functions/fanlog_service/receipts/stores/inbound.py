"""Inbound texts, in the Outbound table."""

from collections.abc import Iterator

import msgspec
from msgspec import Struct

from fanlog_service.aws.items import Key
from fanlog_service.aws.table import ABSENT, Write, chunks
from fanlog_service.ids import shard, time_hex
from fanlog_service.platform import Platform
from fanlog_service.receipts.receipt import Reply
from fanlog_service.suppressions.keywords import Keyword
from fanlog_service.topology import OUTBOUND_TABLE

MAX_SHARDS = 16
_PAGE = 25


class Inbound(Struct, frozen=True):
    id: str
    account_id: str
    route_id: str
    at: float
    reply: Reply
    keyword: Keyword | None


_decode = msgspec.json.Decoder(Inbound).decode


def _key(inbound_id: str) -> Key:
    return Key(f"INBOUND#{inbound_id}")


class InboundStore:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._table = platform.table(OUTBOUND_TABLE)
        self._shards = min(platform.settings.receipt_shards, MAX_SHARDS)

    def adding(self, inbound: Inbound) -> Write:
        """Its condition fails for a text that has come before, even if that has been erased."""
        values = {
            "doc": msgspec.json.encode(inbound),
            "ipk": f"INBOUND#{inbound.account_id}#{shard(inbound.id, self._shards)}",
            "isk": f"{time_hex(inbound.at)}#{inbound.id}",
        }
        return self._table.put(_key(inbound.id), values, ABSENT)

    def get(self, inbound_id: str) -> Inbound | None:
        item = self._table.get(_key(inbound_id))
        return _decode(item["doc"]) if item and "doc" in item else None

    def erase(self, inbound_id: str) -> None:
        self._table.write(self._table.put(_key(inbound_id), {}))

    def of_account(self, account_id: str, after: str | None) -> Iterator[tuple[str, Inbound]]:
        """Each with its position, newest first, as far as the index knows."""
        shards = (
            self._table.query(
                f"INBOUND#{account_id}#{n}", after=after, descending=True, page_size=_PAGE, index=True
            )
            for n in range(self._shards)
        )
        for entries in chunks(self._platform.merged(shards, "isk", descending=True), _PAGE):
            items = self._table.get_many(map(Key.of, entries))
            for entry in entries:
                if doc := items.get(Key.of(entry), {}).get("doc"):
                    yield entry["isk"], _decode(doc)
