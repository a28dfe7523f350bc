"""Each route's counters, in the Outbound table: by the minute to report, and by the second to steer."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import islice

from fanlog_service.aws.clients import AWS_FAILURES
from fanlog_service.aws.items import Item, Key
from fanlog_service.clock import MINUTE
from fanlog_service.ids import time_hex
from fanlog_service.platform import Platform
from fanlog_service.receipts.quality import MEMORY_SECONDS, RECEIPT_OUTCOMES, WINDOWS, Tally
from fanlog_service.topology import OUTBOUND_TABLE

MAX_SHARDS = 16
# Older outcomes have faded to less than a hundredth.
RECENT_SECONDS_READ = 30

_NOT_COUNTERS = {"pk", "sk", "v", "ttl"}


class QualityStore:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._table = platform.table(OUTBOUND_TABLE)
        self._shards = min(platform.settings.receipt_shards, MAX_SHARDS)

    def add(self, counts: Iterable[tuple[str, str]]) -> None:
        """Raise counters, each named with its route. They are statistics: a failure is logged and no more,
        since bringing the receipts again would count others twice."""
        tallies: dict[str, Tally] = defaultdict(Counter)
        for route_id, name in counts:
            tallies[route_id][name] += 1
        now = self._platform.clock.now()
        writes = []
        for route_id, tally in tallies.items():
            number = self._platform.rng.randrange(self._shards)
            minute = Key(f"QUALITY#{route_id}#{number}", time_hex(now - now % MINUTE))
            writes.append(self._table.update(minute, assign={"ttl": int(now + 2 * WINDOWS[-1])}, add=tally))
            if outcomes := {name: tally[name] for name in RECEIPT_OUTCOMES if tally[name]}:
                second = Key(f"RECENT#{route_id}#{number}", time_hex(int(now)))
                expires = {"ttl": int(now + MEMORY_SECONDS)}
                writes.append(self._table.update(second, assign=expires, add=outcomes))
        try:
            self._platform.parallel(self._table.write, writes)
        except AWS_FAILURES:
            self._platform.telemetry.log.exception("route quality was not counted", route_ids=list(tallies))

    def windows(self, route_id: str) -> dict[int, Tally]:
        """A tally for each of `WINDOWS`, each starting at a whole minute."""
        now = self._platform.clock.now()
        minutes = self._read(f"QUALITY#{route_id}", now - WINDOWS[-1] - MINUTE, None)
        return {
            window: sum((t for at, t in minutes.items() if at > time_hex(now - window - MINUTE)), Counter())
            for window in WINDOWS
        }

    def recent(self, route_id: str) -> list[Tally]:
        """The outcomes of the last seconds that had any, newest first."""
        since = self._platform.clock.now() - MEMORY_SECONDS
        seconds = self._read(f"RECENT#{route_id}", since, RECENT_SECONDS_READ)
        return [seconds[at] for at in sorted(seconds, reverse=True)]

    def _read(self, partition: str, since: float, limit: int | None) -> dict[str, Tally]:
        def of_shard(number: int) -> list[Item]:
            between = (time_hex(since), "~")
            items = self._table.query(
                f"{partition}#{number}", between=between, descending=True, page_size=limit
            )
            return list(islice(items, limit))

        tallies: dict[str, Tally] = defaultdict(Counter)
        for items in self._platform.parallel(of_shard, range(self._shards)):
            for item in items:
                tallies[item["sk"]].update({k: count for k, count in item.items() if k not in _NOT_COUNTERS})
        return tallies
