"""Each route's daily report, in the Outbound table.

It is exact, although a stream repeats records. Each outbound has a marker that says how it is counted now,
and the counters change only in a transaction that changes the marker.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from datetime import date
from functools import partial
from typing import NamedTuple

import msgspec

from fanlog_service import phones
from fanlog_service.aws.clients import Incomplete
from fanlog_service.aws.items import Item, Key
from fanlog_service.aws.table import MAX_TRIES, When, Write, chunks
from fanlog_service.clock import DAY, as_datetime
from fanlog_service.platform import Platform
from fanlog_service.receipts.ledger import Outbound
from fanlog_service.topology import OUTBOUND_TABLE

# With the two counters that each can change, they fit a transaction's 100 writes.
PER_TRANSACTION = 33
# Longer than a stream's record, or the job that takes it over, is likely to be on its way.
KEEP_ERASED_SECONDS = 30 * DAY

_NO_COUNTRY = "ZZ"


class Row(NamedTuple):
    """`counts` has `total`, and the states that are not live."""

    day: date
    country: str | None
    counts: Counter[str]


class _Counted(NamedTuple):
    route_id: str
    day: str
    country: str
    state: str
    """Empty while it is live."""

    @property
    def counters(self) -> list[str]:
        return [f"{self.country}_{name}" for name in ("total", self.state) if name]


def _marker_key(outbound_id: str) -> Key:
    return Key(f"COUNTED#{outbound_id}")


class ReportStore:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._table = platform.table(OUTBOUND_TABLE)
        self._shards = platform.settings.receipt_shards
        # Writers move apart only when they collide, so a quiet route's report is a few items.
        self._shard = 0

    def count(self, outbounds: Iterable[Outbound]) -> None:
        """Count each as it is here, unless it has been counted as it was later."""
        latest = {each.id: each for each in sorted(outbounds, key=lambda each: each.length)}
        for some in chunks(latest.values(), PER_TRANSACTION):
            self._table.retrying(partial(self._count, some))

    def forgetting(self, outbound_id: str) -> Write:
        """An erased outbound stays counted. Its marker, which names no person, expires."""
        ttl = int(self._platform.clock.now() + KEEP_ERASED_SECONDS)
        return self._table.update(_marker_key(outbound_id), assign={"ttl": ttl})

    def rows(self, route_id: str, first: date, last: date) -> list[Row]:
        def of_shard(number: int) -> list[Item]:
            return list(self._table.query(f"REPORT#{route_id}#{number}", between=(str(first), str(last))))

        rows: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
        for items in self._platform.parallel(of_shard, range(self._shards)):
            for item in items:
                for name, amount in item.items():
                    country, _, counter = name.partition("_")
                    if counter:
                        rows[item["sk"], country][counter] += amount
        return [
            Row(date.fromisoformat(day), None if country == _NO_COUNTRY else country, counts)
            for (day, country), counts in sorted(rows.items())
            if counts["total"]
        ]

    def _count(self, outbounds: Sequence[Outbound]) -> None:
        markers = self._table.get_many(_marker_key(each.id) for each in outbounds)
        changes: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
        writes = []
        for outbound in outbounds:
            marker = markers.get(_marker_key(outbound.id), {})
            rev = marker.get("rev", 0)
            old = msgspec.json.decode(marker["doc"], type=_Counted) if rev else None
            new = _as_counted(outbound, old)
            if outbound.length <= rev or new == old:
                continue
            changes[new.route_id, new.day].update(new.counters)
            if old:
                changes[old.route_id, old.day].subtract(old.counters)
            as_read = When("#rev = :rev", {":rev": rev}) if rev else When("attribute_not_exists(#rev)")
            values = {"doc": msgspec.json.encode(new), "rev": outbound.length}
            writes.append(self._table.update(_marker_key(outbound.id), assign=values, when=as_read))
        if writes:
            self._commit(writes, changes)

    def _commit(self, markers: Sequence[Write], changes: dict[tuple[str, str], Counter[str]]) -> None:
        for attempt in range(MAX_TRIES):
            counters = [
                self._table.update(Key(f"REPORT#{route_id}#{self._shard}", day), add=change)
                for (route_id, day), change in changes.items()
            ]
            try:
                return self._table.write(*markers, *counters, tries=1)
            except Incomplete:
                self._shard = self._platform.rng.randrange(self._shards)
                self._platform.pause(attempt)
        raise Incomplete("the report's counters stayed busy")


def _as_counted(outbound: Outbound, old: _Counted | None) -> _Counted:
    recipient = outbound.identity.recipient
    country = old.country if old else (recipient and phones.country_of(recipient)) or _NO_COUNTRY
    day = str(as_datetime(outbound.created_at).date())
    return _Counted(outbound.route_id, day, country, "" if outbound.live else outbound.state)
