"""Erasing outbounds: one on request, or all of a route's that are past its `outboundRetentionDays`."""

from functools import partial
from itertools import islice

from msgspec.structs import replace

from fanlog_service.clock import DAY, HOUR
from fanlog_service.ids import digest
from fanlog_service.jobs.model import Job, Step, Task
from fanlog_service.jobs.store import JobStore
from fanlog_service.platform import Platform
from fanlog_service.receipts.stores.carrier_routes import CarrierRouteStore
from fanlog_service.receipts.stores.lookups import OutboundLookups, Period
from fanlog_service.receipts.stores.outbound import MAX_FACTS_PER_ERASURE, OutboundStore
from fanlog_service.receipts.stores.report import ReportStore
from fanlog_service.topology import OUTBOUND_TABLE

EVERY_SECONDS = HOUR
SLICE = 500


class EraseLedger(Task, frozen=True):
    """The facts that did not fit in the transaction that erased their outbound."""

    kind = "eraseLedger"
    outbound_id: str


class ApplyRetention(Task, frozen=True):
    """It runs every hour, for as long as the route has the retention that started it."""

    kind = "applyRetention"
    route_id: str


class ExpireOutbounds(Task, frozen=True):
    """One shard of a route."""

    kind = "expireOutbounds"
    route_id: str
    shard: int
    after: str | None = None


class Eraser:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._retrying = platform.table(OUTBOUND_TABLE).retrying
        self._routes = CarrierRouteStore(platform)
        self._outbound = OutboundStore(platform)
        self._lookups = OutboundLookups(platform)
        self._report = ReportStore(platform)
        self._jobs = JobStore(platform)

    def erase(self, outbound_id: str, *, even_if_live: bool = True) -> bool:
        def attempt() -> bool:
            outbound = self._outbound.get(outbound_id)
            if outbound is None or (outbound.live and not even_if_live):
                return False
            also = [self._report.forgetting(outbound_id)]
            if outbound.length > MAX_FACTS_PER_ERASURE:
                also.append(self._jobs.starting(EraseLedger(outbound_id)))
            self._outbound.erase(outbound, *also)
            return True

        return self._retrying(attempt)

    def erase_ledger(self, task: EraseLedger, job: Job) -> Step:
        self._outbound.erase_facts(task.outbound_id)
        return Step()

    def apply_retention(self, task: ApplyRetention, job: Job) -> Step:
        route = self._routes.get(task.route_id)
        if route is None or route.retention_job_id != job.id:
            return Step()
        if route.deleted and not any(self._lookups.on_route(route.id, Period(), None, 1)):
            return Step()
        period, hour = self._expired(task.route_id), int(self._platform.clock.now() // EVERY_SECONDS)

        def start(number: int) -> None:
            if any(self._lookups.oldest_on_route(route.id, number, period, None, 1)):
                shard = ExpireOutbounds(route.id, number)
                self._jobs.start(shard, job_id=f"job_{digest(job.id, number, hour)}")

        self._platform.parallel(start, range(self._lookups.route_shards))
        return Step(task, wait_seconds=EVERY_SECONDS)

    def expire(self, task: ExpireOutbounds, job: Job) -> Step:
        """One that still waits for a receipt is left for a later hour, so that its end is announced."""
        period = self._expired(task.route_id)
        entries = self._lookups.oldest_on_route(task.route_id, task.shard, period, task.after, SLICE)
        found = list(islice(entries, SLICE))
        ids = [each.outbound_id for each in found]
        erased = sum(self._platform.parallel(partial(self.erase, even_if_live=False), ids))
        resume = replace(task, after=found[-1].position) if len(found) == SLICE else None
        return Step(resume, processed=erased, skipped=len(found) - erased)

    def _expired(self, route_id: str) -> Period:
        """Read each time, so that a retention which is lengthened stops the erasing at once."""
        route = self._routes.get(route_id)
        days = route.settings.outbound_retention_days if route else None
        return Period(until=self._platform.clock.now() - days * DAY if days else 0)
