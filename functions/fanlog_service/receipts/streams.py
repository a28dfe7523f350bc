"""The handlers of the Receipts and Outbound tables' streams.

Lambda repeats every record from the first that fails, whichever tenant's it is. So work that fails goes to a
job, and a record fails only if it cannot be read or that job cannot be written.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from fanlog_service.aws.batches import Failures, Record, failures, ids_of, image_of, report_failure
from fanlog_service.jobs.store import JobStore
from fanlog_service.platform import Platform
from fanlog_service.receipts.applier import ReceiptApplier
from fanlog_service.receipts.correlation import ClaimKey
from fanlog_service.receipts.deferred import FoldReceipts, ReleaseReceipts
from fanlog_service.receipts.notifier import Notifier
from fanlog_service.receipts.receipt import AdmittedReceipt
from fanlog_service.receipts.stores.admissions import admitted_in
from fanlog_service.receipts.stores.claims import claims_of
from fanlog_service.receipts.stores.outbound import effects_in
from fanlog_service.receipts.stores.quality import QualityStore

_RECEIPTS_AT_ONCE = 1000


class _Work(NamedTuple):
    """What one record asks of `fold`."""

    record: Record
    receipts: Sequence[AdmittedReceipt] = ()
    claimed: ClaimKey | None = None


class FoldHandler:
    """Takes admitted receipts from one stream, and new claims from the other."""

    def __init__(self, platform: Platform) -> None:
        self._telemetry = platform.telemetry
        self._applier = ReceiptApplier(platform)
        self._jobs = JobStore(platform)

    def __call__(self, event: dict[str, Any]) -> Failures:
        failed: list[Record] = []
        for group in self._groups(event["Records"], failed):
            try:
                self._apply(group)
            except Exception:
                # A group shares its reads. Only one at a time shows which record cannot be handled.
                keys = [ids_of(work.record)["pk"] for work in group]
                self._telemetry.log.exception("batch failed", keys=keys)
                failed += [work.record for work in group if not self._apply_or_defer(work)]
        return failures(failed)

    def _groups(self, records: Sequence[Record], unreadable: list[Record]) -> Iterator[list[_Work]]:
        group: list[_Work] = []
        for record in records:
            try:
                group.append(_work_of(record))
            except Exception:
                report_failure(self._telemetry, "record failed", **ids_of(record))
                unreadable.append(record)
            if sum(len(work.receipts) for work in group) >= _RECEIPTS_AT_ONCE:
                yield group
                group = []
        if group:
            yield group

    def _apply(self, group: Sequence[_Work]) -> None:
        if receipts := [receipt for work in group for receipt in work.receipts]:
            self._applier.fold(receipts)
        self._applier.release(work.claimed for work in group if work.claimed)

    def _apply_or_defer(self, work: _Work) -> bool:
        """Says whether the work is done or safe in a job."""
        try:
            self._apply([work])
            return True
        except Exception:
            report_failure(self._telemetry, "receipts left to a job", **ids_of(work.record))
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


def _work_of(record: Record) -> _Work:
    item = image_of(record)
    if item["pk"].startswith("CLAIM#"):
        return _Work(record, claimed=claims_of(item).key)
    return _Work(record, admitted_in(item) if item["pk"].startswith("ADMITTED#") else ())


class NotifyHandler:
    def __init__(self, platform: Platform) -> None:
        self._telemetry = platform.telemetry
        self._notifier = Notifier(platform)
        self._quality = QualityStore(platform)

    def __call__(self, event: dict[str, Any]) -> Failures:
        records, effects = event["Records"], []
        for record in records:
            try:
                effects.append(effects_in(image_of(record)))
            except Exception:
                # Those after it will come again, so publishing them now would repeat them.
                report_failure(self._telemetry, "record failed", **ids_of(record))
                break
        lost = self._notifier.announce([notice for each in effects for notice in each.notices])
        unfinished = (n for n, each in enumerate(effects) if any(notice in lost for notice in each.notices))
        finished = next(unfinished, len(effects))
        self._quality.add(count for each in effects[:finished] for count in each.counts)
        return failures(records[finished : finished + 1])
