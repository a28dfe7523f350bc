"""Finding outbounds by `clientRef`, by recipient, and by route and time. Each lookup is a small item that is
written, moved and erased in the outbound's own transaction."""

import heapq
from collections.abc import Iterable, Iterator
from operator import attrgetter
from typing import NamedTuple

from fanlog_service import phones
from fanlog_service.aws.items import Key
from fanlog_service.aws.table import Write
from fanlog_service.ids import digest, shard, time_hex
from fanlog_service.platform import Platform
from fanlog_service.receipts.ledger import Outbound
from fanlog_service.topology import OUTBOUND_TABLE

# One message to many sms subscriptions gives all their outbounds the same clientRef.
MAX_NAME_SHARDS = 16
MAX_ROUTE_SHARDS = 32


class Found(NamedTuple):
    outbound_id: str
    position: str


class Period(NamedTuple):
    """It includes `since`, and not `until`."""

    since: float | None = None
    until: float | None = None

    @property
    def between(self) -> tuple[str, str]:
        return time_hex(max(0, self.since or 0)), "~" if self.until is None else time_hex(max(0, self.until))

    def includes(self, moment: float) -> bool:
        low, high = self.between
        return low <= time_hex(moment) < high


class _Shards(NamedTuple):
    prefix: str
    size: int

    def key(self, outbound_id: str, position: str) -> Key:
        return Key(f"{self.prefix}#{shard(outbound_id, self.size)}", position)


class OutboundLookups:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._table = platform.table(OUTBOUND_TABLE)
        self._name_shards = min(platform.settings.receipt_shards, MAX_NAME_SHARDS)
        self.route_shards = min(platform.settings.receipt_shards, MAX_ROUTE_SHARDS)

    def keys(self, outbound: Outbound | None) -> list[Key]:
        if outbound is None:
            return []
        identity, position = outbound.identity, f"{time_hex(outbound.created_at)}#{outbound.id}"
        keys = [self._of_route(outbound.route_id).key(outbound.id, position)]
        if identity.recipient:
            keys.append(
                self._of_recipient(identity.account_id, identity.recipient).key(outbound.id, position)
            )
        if identity.client_ref:
            keys.append(
                self._of_client_ref(identity.account_id, identity.client_ref).key(outbound.id, outbound.id)
            )
        return keys

    def changing(self, before: Outbound | None, after: Outbound | None) -> list[Write]:
        if before and after and before.route_id == after.route_id:
            return []
        old, new = self.keys(before), self.keys(after)
        deletes = [self._table.delete(key) for key in old if key not in new]
        return deletes + [self._table.put(key, {}) for key in new if key not in old]

    def with_client_ref(
        self, account_id: str, client_ref: str, after: str | None, page: int
    ) -> Iterator[Found]:
        """In the order of their ids."""
        return self._find(self._of_client_ref(account_id, client_ref), None, after, page)

    def to_recipient(
        self, account_id: str, addressees: Iterable[str], period: Period, after: str | None, page: int
    ) -> Iterator[Found]:
        """Newest first."""
        each = (self._find(self._of_recipient(account_id, name), period, after, page) for name in addressees)
        return iter(heapq.merge(*each, key=attrgetter("position"), reverse=True))

    def on_route(self, route_id: str, period: Period, after: str | None, page: int) -> Iterator[Found]:
        """Newest first."""
        return self._find(self._of_route(route_id), period, after, page)

    def oldest_on_route(
        self, route_id: str, number: int, period: Period, after: str | None, page: int
    ) -> Iterator[Found]:
        """Of one shard."""
        partition = f"{self._of_route(route_id).prefix}#{number}"
        entries = self._table.query(partition, between=period.between, after=after, page_size=page)
        return (_found(entry["sk"]) for entry in entries)

    def _find(self, shards: _Shards, period: Period | None, after: str | None, page: int) -> Iterator[Found]:
        newest_first = period is not None
        queries = (
            self._table.query(
                f"{shards.prefix}#{number}",
                between=period.between if period else None,
                after=after,
                descending=newest_first,
                # Each holds about its share of a page.
                page_size=2 * page // shards.size + 5,
            )
            for number in range(shards.size)
        )
        return (_found(entry["sk"]) for entry in self._platform.merged(queries, "sk", newest_first))

    def _of_client_ref(self, account_id: str, client_ref: str) -> _Shards:
        return _Shards(f"CLIENT#{digest(account_id, client_ref)}", self._name_shards)

    def _of_recipient(self, account_id: str, recipient: str) -> _Shards:
        return _Shards(f"RECIPIENT#{digest(account_id, addressee(recipient))}", self._name_shards)

    def _of_route(self, route_id: str) -> _Shards:
        return _Shards(f"ROUTED#{route_id}", self.route_shards)


def addressee(recipient: str) -> str:
    """What two spellings of a phone number, or of an email address, have in common."""
    return phones.digits(recipient) or recipient.strip().lower()


def _found(position: str) -> Found:
    return Found(position.rpartition("#")[2], position)
