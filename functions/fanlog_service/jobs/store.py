"""The Jobs table. A job whose `turn` is `ready` goes through the stream to the function that runs it."""

from itertools import islice
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from fanlog_service.aws.items import Key
from fanlog_service.aws.table import Write, unchanged
from fanlog_service.clock import DAY, MINUTE
from fanlog_service.ids import new_id, shard, time_hex
from fanlog_service.jobs.model import Job, Task
from fanlog_service.platform import Platform
from fanlog_service.topology import JOBS_TABLE

DUE_SHARDS = 4
# A ready job is due as well, after this long, in case its stream record is lost or parked.
STALL_SECONDS = 10 * MINUTE
KEEP_FINISHED_SECONDS = 7 * DAY
KEEP_CHECKPOINT_SECONDS = 30 * DAY


class StoredJob(NamedTuple):
    job: Job
    rev: int
    due: str | None


class DueJob(NamedTuple):
    job_id: str
    position: str


def _key(job_id: str) -> Key:
    return Key(f"JOB#{job_id}")


def _checkpoint_key(job_id: str) -> Key:
    return Key(f"JOB#{job_id}", "CHECKPOINT")


def _last_position(moment: float) -> str:
    return time_hex(moment) + "~"


class JobStore:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._table = platform.table(JOBS_TABLE)

    def new(self, task: Task, account_id: str | None = None, job_id: str | None = None) -> Job:
        job_id = job_id or new_id("job", self._platform.rng)
        encoded = msgspec.Raw(msgspec.json.encode(task))
        return Job(job_id, task.kind, encoded, self._platform.clock.now(), account_id)

    def start(
        self,
        task: Task,
        account_id: str | None = None,
        job_id: str | None = None,
        session_id: str | None = None,
    ) -> str:
        """Start a job and return its id. Given a `job_id`, starting it again does nothing."""
        job = replace(self.new(task, account_id, job_id), session_id=session_id)
        self.save(job, 0)
        return job.id

    def starting(self, task: Task, wait_seconds: float = 0) -> Write:
        """The write that starts one of the service's own jobs, for the transaction that calls for it."""
        return self._put(self.new(task), 0, wait_seconds)

    def adding(self, job: Job) -> Write:
        """`starting`, for a job that belongs to an account, or whose id is needed."""
        return self._put(job, 0, 0)

    def get(self, job_id: str) -> StoredJob | None:
        item = self._table.get(_key(job_id))
        if item is None:
            return None
        return StoredJob(msgspec.json.decode(item["doc"], type=Job), item["rev"], item.get("isk"))

    def save(self, job: Job, rev: int, wait_seconds: float = 0) -> bool:
        """Replace the job, unless it has changed since revision `rev` was read."""
        return self._table.try_write(self._put(job, rev, wait_seconds))

    def checkpoint(self, job: Job, processed: int) -> Write:
        """For the transaction that does part of a slice's work, so that a crash cannot leave it uncounted."""
        ttl = int(self._platform.clock.now() + KEEP_CHECKPOINT_SECONDS)
        return self._table.put(_checkpoint_key(job.id), {"processed": processed, "ttl": ttl})

    def processed(self, job: Job) -> int:
        """The job's count, including what an unfinished slice has done."""
        checkpoint = self._table.get(_checkpoint_key(job.id))
        return max(job.processed, checkpoint["processed"] if checkpoint else 0)

    def due(self, number: int, until: float, after: str | None, limit: int) -> list[DueJob]:
        """One shard's jobs whose time has come, as far as the index knows."""
        between = ("0", _last_position(until))
        entries = self._table.query(
            f"DUE#{number}", between=between, after=after, page_size=limit, index=True
        )
        return [DueJob(entry["pk"].removeprefix("JOB#"), entry["isk"]) for entry in islice(entries, limit)]

    def wake(self, job_id: str) -> None:
        stored = self.get(job_id)
        if stored and stored.due and stored.due <= _last_position(self._platform.clock.now()):
            self.save(stored.job, stored.rev)

    def _put(self, job: Job, rev: int, wait_seconds: float) -> Write:
        now = self._platform.clock.now()
        values: dict[str, object] = {"doc": msgspec.json.encode(job), "rev": rev + 1}
        if job.status == "running":
            values["turn"] = "waiting" if wait_seconds else "ready"
            values["ipk"] = f"DUE#{shard(job.id, DUE_SHARDS)}"
            values["isk"] = f"{time_hex(now + (wait_seconds or STALL_SECONDS))}#{job.id}"
        else:
            values["ttl"] = int(now + KEEP_FINISHED_SECONDS)
        return self._table.put(_key(job.id), values, unchanged(rev))
