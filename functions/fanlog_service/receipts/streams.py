"""The handlers of the Receipts and Outbound tables' streams.

Lambda repeats every record from the first that fails, whichever tenant's it is. So work that fails goes to a
job, and a record fails only if it cannot be read or that job cannot be written.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from fanlog_service.aws.batches import Failures, Record, failures, ids_of, image_of, report_failure
from fanlog_service.aws.clients import AWS_FAILURES
from fanlog_service.jobs.store import JobStore
from fanlog_service.platform import Platform
from fanlog_service.receipts.applier import ReceiptApplier
from fanlog_service.receipts.correlation import ClaimKey
from fanlog_service.receipts.deferred import CountOutbounds, FoldReceipts, ReleaseReceipts
from fanlog_service.receipts.ledger import Outbound
from fanlog_service.receipts.notifier import Notifier
from fanlog_service.receipts.receipt import AdmittedReceipt
from fanlog_service.receipts.stores.admissions import admitted_in
from fanlog_service.receipts.stores.claims import claims_of
from fanlog_service.receipts.stores.outbound import effects_in, outbound_in
from fanlog_service.receipts.stores.quality import QualityStore
from fanlog_service.receipts.stores.report import ReportStore

_RECEIPTS_AT_ONCE = 1000


class _Work(NamedTuple):
    """What one record asks of `fold`."""

    record: Record
    route_id: str
    receipts: Sequence[AdmittedReceipt] = ()
    claimed: ClaimKey | None = None


class FoldHandler:
    """Takes admitted receipts from one stream, and new claims from the other."""

    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._telemetry = platform.telemetry
        self._applier = ReceiptApplier(platform)
        self._jobs = JobStore(platform)

    def __call__(self, event: dict[str, Any]) -> Failures:
        failed: list[Record] = []
        failing_routes: set[str] = set()
        left: list[_Work] = []
        for group in self._groups(event["Records"], failed):
            # A failure can take many seconds, so a route that has had one is not tried again here.
            failing_routes |= self._apply_by_route([w for w in group if w.route_id not in failing_routes])
            left += [work for work in group if work.route_id in failing_routes]
        deferred = self._platform.parallel(self._defer, left)
        return failures(failed + [work.record for work, safe in zip(left, deferred, strict=True) if not safe])

    def _groups(self, records: Sequence[Record], unreadable: list[Record]) -> Iterator[list[_Work]]:
        group: list[_Work] = []
        for record in records:
            try:
                if work := _work_of(record):
                    group.append(work)
            except Exception:
                report_failure(self._telemetry, "record failed", **ids_of(record))
                unreadable.append(record)
            if sum(len(work.receipts) for work in group) >= _RECEIPTS_AT_ONCE:
                yield group
                group = []
        if group:
            yield group

    def _apply_by_route(self, group: Sequence[_Work]) -> set[str]:
        """Returns the routes that failed."""
        by_route = defaultdict(list)
        for work in group:
            by_route[work.route_id].append(work)
        # Together they share their reads, but only apart do they show whose the failure is.
        if len(by_route) > 1 and self._apply(group):
            return set()
        applied = self._platform.parallel(self._apply, by_route.values())
        return {route_id for route_id, done in zip(by_route, applied, strict=True) if not done}

    def _apply(self, group: Sequence[_Work]) -> bool:
        try:
            if receipts := [receipt for work in group for receipt in work.receipts]:
                self._applier.fold(receipts)
            self._applier.release(work.claimed for work in group if work.claimed)
        except Exception:
            self._telemetry.log.exception("batch failed", keys=[ids_of(work.record)["pk"] for work in group])
            return False
        return True

    def _defer(self, work: _Work) -> bool:
        """Says whether the work is safe in jobs. Each record has its own, so a bad one holds up no other."""
        self._telemetry.log.error("receipts left to a job", extra=ids_of(work.record))
        self._telemetry.alert("RecordFailures")
        try:
            if work.claimed:
                self._jobs.start(ReleaseReceipts(work.claimed.route_id, work.claimed))
            else:
                for task in FoldReceipts.covering(work.receipts):
                    self._jobs.start(task)
        except Exception:
            report_failure(self._telemetry, "record failed", **ids_of(work.record))
            return False
        return True


def _work_of(record: Record) -> _Work | None:
    item = image_of(record)
    if item["pk"].startswith("CLAIM#"):
        key = claims_of(item).key
        return _Work(record, key.route_id, claimed=key)
    if item["pk"].startswith("ADMITTED#") and (receipts := admitted_in(item)):
        return _Work(record, receipts[0].route_id, receipts)
    return None


class NotifyHandler:
    def __init__(self, platform: Platform) -> None:
        self._telemetry = platform.telemetry
        self._notifier = Notifier(platform)
        self._quality = QualityStore(platform)
        self._report = ReportStore(platform)
        self._jobs = JobStore(platform)

    def __call__(self, records: Sequence[Record]) -> list[Record]:
        """Returns the first record that is unfinished, if any."""
        effects, outbounds = [], []
        for record in records:
            try:
                item = image_of(record)
                outbounds.append(outbound_in(item))
                effects.append(effects_in(item))
            except Exception:
                # Those after it will come again, so publishing them now would repeat them.
                report_failure(self._telemetry, "record failed", **ids_of(record))
                break
        # Before the notices, which a failure here would repeat.
        if not self._count(list(filter(None, outbounds))):
            return list(records[:1])
        lost = self._notifier.announce([notice for each in effects for notice in each.notices])
        unfinished = (n for n, each in enumerate(effects) if any(notice in lost for notice in each.notices))
        finished = next(unfinished, len(effects))
        self._quality.add(count for each in effects[:finished] for count in each.counts)
        return list(records[finished : finished + 1])

    def _count(self, outbounds: Sequence[Outbound]) -> bool:
        """Says whether they are in the report, or safe in a job."""
        ids = tuple(dict.fromkeys(each.id for each in outbounds))
        try:
            self._report.count(outbounds)
        except Exception:
            report_failure(self._telemetry, "report left to a job", outbound_ids=ids)
            try:
                self._jobs.start(CountOutbounds(ids))
            except AWS_FAILURES:
                return False
        return True
