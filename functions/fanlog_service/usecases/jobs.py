from msgspec.structs import replace

from fanlog_service.accounts.model import Caller
from fanlog_service.aws.table import MAX_TRIES
from fanlog_service.errors import Throttled
from fanlog_service.jobs.model import Job
from fanlog_service.jobs.store import JobStore
from fanlog_service.platform import Platform
from fanlog_service.usecases import rights


class JobUseCases:
    def __init__(self, platform: Platform) -> None:
        self._jobs = JobStore(platform)

    def get(self, caller: Caller, job_id: str) -> Job:
        job = rights.job(caller, "read", job_id, self._jobs.get(job_id)).job
        return job if job.status == "done" else replace(job, processed=self._jobs.processed(job))

    def cancel(self, caller: Caller, job_id: str) -> None:
        for _ in range(MAX_TRIES):
            job, rev, _due = rights.job(caller, "write", job_id, self._jobs.get(job_id))
            if job.status != "running" or self._jobs.save(replace(job, status="cancelled"), rev):
                return
        raise Throttled("the job kept changing while it was being cancelled")
