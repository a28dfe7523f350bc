"""Long work: replays, redrives, recoveries, purges and quarantine retries."""

from collections.abc import Callable
from datetime import datetime

from fanlog.client.session import Capability, route
from fanlog.errors import JobFailed, JobStillRunning
from fanlog.records import Record


class StartedJob(Record, frozen=True):
    job_id: str

    @property
    def id(self) -> str:
        return self.job_id


class Job(StartedJob, frozen=True, kw_only=True):
    """`status` is `running`, `done`, `failed` or `cancelled`."""

    kind: str
    status: str
    processed: int
    skipped: int = 0
    total: int | None = None
    error: str | None = None
    created_at: datetime | None = None


class Jobs(Capability):
    def get_job(self, job_id: str) -> Job:
        return self._session.get(route("jobs", job_id), Job)

    def cancel_job(self, job_id: str) -> None:
        self._session.delete(route("jobs", job_id))

    def wait_for_job(
        self,
        job_id: str,
        *,
        timeout: float | None = None,
        on_progress: Callable[[Job], object] | None = None,
    ) -> Job:
        """Return the job once it is done; raise `JobFailed`, or `JobStillRunning` after `timeout`."""
        started, pause = self._session.clock(), 0.1
        while True:
            job = self.get_job(job_id)
            if on_progress:
                on_progress(job)
            if job.status == "done":
                return job
            if job.status != "running":
                cause = f": {job.error}" if job.error else ""
                raise JobFailed(f"Job {job_id} is {job.status}, with {job.processed} processed{cause}")
            if timeout is not None and self._session.clock() - started >= timeout:
                raise JobStillRunning(f"Job {job_id} is still running after {timeout:g} s")
            self._session.sleep(pause)
            pause = min(pause * 1.5, 2)
