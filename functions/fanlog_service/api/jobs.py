from datetime import datetime

from fanlog_service.accounts.model import Caller
from fanlog_service.api.route import route
from fanlog_service.clock import as_datetime
from fanlog_service.jobs.model import Job, JobStatus
from fanlog_service.usecases.jobs import JobUseCases
from fanlog_service.web.model import Model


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
    def __init__(self, jobs: JobUseCases) -> None:
        self._jobs = jobs

    @route("GET", "/v1/jobs/{jobId}", portal=True)
    def get_job(self, caller: Caller, job_id: str) -> JobView:
        """Watch a job. A finished one is kept for seven days."""
        return JobView.of(self._jobs.get(caller, job_id))

    @route("DELETE", "/v1/jobs/{jobId}", status=204)
    def cancel_job(self, caller: Caller, job_id: str) -> None:
        """Cancel a job.

        The slice in hand still finishes. Cancelling a finished job changes nothing.
        """
        self._jobs.cancel(caller, job_id)
