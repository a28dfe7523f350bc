"""How fan-out divides its work between the stream's invocation and the jobs that carry on."""

from fanlog_service.clock import MINUTE
from fanlog_service.ids import digest
from fanlog_service.jobs.model import Job, Task
from fanlog_service.jobs.store import JobStore

# What is done for one topic before the stream's shard, or the next job, gets its turn.
SUBSCRIPTIONS_PER_SLICE = 100
MESSAGES_PER_SLICE = 5_000
SLICE_BYTES = 32 * 1024 * 1024
# Reading more of one topic's filters would hold the shard up, so such a topic is left wholly to jobs.
STREAM_FILTER_BYTES = 4 * 1024 * 1024


def start_once(jobs: JobStore, task: Task, *cause: object) -> None:
    """Named after its work, so that a stream batch which is brought again starts no second job."""
    jobs.start(task, job_id=f"job_{digest(task, *cause)}")


def backoff_seconds(job: Job, now: float) -> float:
    return min(MINUTE, max(1, (now - job.created_at) / 2))
