"""The jobs that finish what `fold` or `notify` could not do, so that its stream can move on."""

from collections.abc import Iterator, Sequence

import msgspec

from fanlog_service.jobs.model import Job, Step, Task
from fanlog_service.platform import Platform
from fanlog_service.receipts.applier import ReceiptApplier
from fanlog_service.receipts.correlation import ClaimKey
from fanlog_service.receipts.receipt import AdmittedReceipt
from fanlog_service.receipts.stores.outbound import OutboundStore
from fanlog_service.receipts.stores.report import ReportStore

# A job is one item, of at most 400 KB. The largest receipt takes about 100 KB as JSON.
BYTES_PER_JOB = 128 * 1024


class FoldReceipts(Task, frozen=True):
    """It holds the receipts themselves, because their admitted item expires and a job retries for ever."""

    kind = "foldReceipts"
    route_id: str
    receipts: tuple[AdmittedReceipt, ...]

    @classmethod
    def covering(cls, receipts: Sequence[AdmittedReceipt]) -> Iterator["FoldReceipts"]:
        """As many tasks as it takes to hold some receipts of one route."""
        if len(receipts) > 1 and len(msgspec.json.encode(receipts)) > BYTES_PER_JOB:
            half = len(receipts) // 2
            yield from cls.covering(receipts[:half])
            yield from cls.covering(receipts[half:])
        else:
            yield cls(receipts[0].route_id, tuple(receipts))


class ReleaseReceipts(Task, frozen=True):
    """Those that wait in quarantine for a reference that is now claimed."""

    kind = "releaseReceipts"
    route_id: str
    key: ClaimKey


class CountOutbounds(Task, frozen=True):
    """In their routes' reports."""

    kind = "countOutbounds"
    outbound_ids: tuple[str, ...]


class DeferredFolding:
    def __init__(self, platform: Platform) -> None:
        self._outbound = OutboundStore(platform)
        self._report = ReportStore(platform)
        self._applier = ReceiptApplier(platform)

    def fold(self, task: FoldReceipts, job: Job) -> Step:
        self._applier.fold(task.receipts)
        return Step(processed=len(task.receipts))

    def release(self, task: ReleaseReceipts, job: Job) -> Step:
        self._applier.release([task.key])
        return Step()

    def count(self, task: CountOutbounds, job: Job) -> Step:
        self._report.count(self._outbound.get_many(task.outbound_ids).values())
        return Step()
