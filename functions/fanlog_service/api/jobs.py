from datetime import datetime

from msgspec.structs import replace

from fanlog_service.accounts.model import Caller
from fanlog_service.aws.table import MAX_TRIES
from fanlog_service.clock import as_datetime
from fanlog_service.errors import NotFound, Throttled
from fanlog_service.jobs.model import Job, JobStatus
from fanlog_service.jobs.store import JobStore, StoredJob
from fanlog_service.platform import Platform
from fanlog_service.web.model import Model
from fanlog_service.web.route import route


class JobStarted(Model):
    job_id: str


class JobView(Model):
    job_id: str
    kind: str
    status: JobStatus
    processed: int
    skipped: int
    error: str | None
    created_at: datetime

    @classmethod
    def of(cls, job: Job) -> "JobView":
        return cls(
            job_id=job.id,
            kind=job.kind,
            status=job.status,
            processed=job.processed,
            skipped=job.skipped,
            error=job.error,
            created_at=as_datetime(job.created_at),
        )


class JobRoutes:
    def __init__(self, platform: Platform) -> None:
        self._jobs = JobStore(platform)

    @route("GET", "/v1/jobs/{jobId}")
    def get_job(self, caller: Caller, job_id: str) -> JobView:
        """Watch a job. A finished one is kept for seven days."""
        return JobView.of(self._own(caller, job_id).job)

    @route("DELETE", "/v1/jobs/{jobId}", status=204)
    def cancel_job(self, caller: Caller, job_id: str) -> None:
        """Cancel a job.

        The slice in hand still finishes. Cancelling a finished job changes nothing.
        """
        for _ in range(MAX_TRIES):
            job, rev = self._own(caller, job_id)[:2]
            if job.status != "running" or self._jobs.save(replace(job, status="cancelled"), rev):
                return
        raise Throttled("the job kept changing while it was being cancelled")

    def _own(self, caller: Caller, job_id: str) -> StoredJob:
        stored = self._jobs.get(job_id)
        if stored is None or stored.job.account_id != caller.account_id:
            raise NotFound("job", job_id)
        return stored
