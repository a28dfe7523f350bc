"""Work on the whole of a route's quarantine."""

from itertools import islice

from fanlog_service.jobs.model import Job, Step, Task
from fanlog_service.platform import Platform
from fanlog_service.receipts.applier import ReceiptApplier
from fanlog_service.receipts.stores.quarantine import QuarantineStore

SLICE = 500


class RetryQuarantine(Task, frozen=True):
    kind = "retryQuarantine"
    route_id: str
    after: str | None = None


class RemoveQuarantine(Task, frozen=True):
    """What a deleted route leaves behind."""

    kind = "removeQuarantine"
    route_id: str
    after: str | None = None


class QuarantineJobs:
    def __init__(self, platform: Platform) -> None:
        self._quarantine = QuarantineStore(platform)
        self._applier = ReceiptApplier(platform)

    def retry(self, task: RetryQuarantine, job: Job) -> Step:
        """`processed` counts the receipts released, and `skipped` those that stay."""
        entries = dict(islice(self._quarantine.of_route(task.route_id, task.after), SLICE))
        staying = len(self._applier.retry(list(entries.values())))
        resume = RetryQuarantine(task.route_id, max(entries)) if len(entries) == SLICE else None
        return Step(resume, processed=len(entries) - staying, skipped=staying)

    def remove(self, task: RemoveQuarantine, job: Job) -> Step:
        entries = dict(islice(self._quarantine.of_route(task.route_id, task.after), SLICE))
        self._quarantine.remove(entries.values())
        resume = RemoveQuarantine(task.route_id, max(entries)) if len(entries) == SLICE else None
        return Step(resume, processed=len(entries))
