"""Brings what an earlier release stored up to date, once: its outbounds get their lookups and their place in
the report, and the inbound texts that it quarantined are taken for what they are."""

from msgspec.structs import replace

from fanlog_service.aws.items import Key
from fanlog_service.aws.table import ABSENT
from fanlog_service.clock import MINUTE
from fanlog_service.jobs.model import Job, Step, Task
from fanlog_service.jobs.store import JobStore
from fanlog_service.platform import Platform
from fanlog_service.receipts.inbound import InboundRecorder
from fanlog_service.receipts.providers import ADAPTERS
from fanlog_service.receipts.providers.adapter import ProviderRequest
from fanlog_service.receipts.stores.carrier_routes import CarrierRouteStore
from fanlog_service.receipts.stores.outbound import OutboundStore, outbound_in
from fanlog_service.receipts.stores.quarantine import Quarantined, QuarantineStore, quarantined_in
from fanlog_service.receipts.stores.report import ReportStore
from fanlog_service.topology import OUTBOUND_TABLE

ITEMS_PER_SLICE = 2_000
# By then a deployment has replaced the last function of the earlier release.
SECOND_PASS_SECONDS = 15 * MINUTE

_KEY = Key("BACKFILL")


class BackfillOutbounds(Task, frozen=True):
    kind = "backfillOutbounds"
    after: Key | None = None
    last_pass: bool = False


class Backfill:
    def __init__(self, platform: Platform) -> None:
        self._table = platform.table(OUTBOUND_TABLE)
        self._jobs = JobStore(platform)
        self._routes = CarrierRouteStore(platform).cached()
        self._outbound = OutboundStore(platform)
        self._quarantine = QuarantineStore(platform)
        self._report = ReportStore(platform)
        self._inbound = InboundRecorder(platform)
        self._started = self._complete = False

    def start_once(self) -> None:
        if not self._started and self._table.get(_KEY) is None:
            holds_anything, _ = self._table.scan_page(None, 1)
            job = [self._jobs.starting(BackfillOutbounds())] if holds_anything else []
            self._table.try_write(self._table.put(_KEY, {} if job else {"complete": 1}, ABSENT), *job)
        self._started = True

    def is_complete(self) -> bool:
        self._complete = self._complete or "complete" in (self._table.get(_KEY) or {})
        return self._complete

    def resume(self, task: BackfillOutbounds, job: Job) -> Step:
        items, after = self._table.scan_page(task.after, ITEMS_PER_SLICE)
        changed = sum(map(self._take_reply, filter(None, map(quarantined_in, items))))
        outbounds = list(filter(None, map(outbound_in, items)))
        changed += self._outbound.add_missing_lookups(outbounds)
        self._report.count(outbounds)
        if after:
            return Step(replace(task, after=after), processed=changed)
        self._table.write(self._table.put(_KEY, {"complete": 1}))
        if task.last_pass or not (job.processed or changed):
            return Step(processed=changed)
        return Step(BackfillOutbounds(last_pass=True), processed=changed, wait_seconds=SECOND_PASS_SECONDS)

    def _take_reply(self, entry: Quarantined) -> bool:
        route, receipt = self._routes.get(entry.admitted.route_id), entry.admitted.receipt
        if route is None or receipt.piece or receipt.status not in ("", "received"):
            return False
        read = ADAPTERS[route.provider].read(ProviderRequest(body=receipt.raw))
        if not (read and read[0].reply):
            return False
        self._inbound.record_reply(route, read[0].reply, entry.admitted.at)
        self._quarantine.remove([entry])
        return True
