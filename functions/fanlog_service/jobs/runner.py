"""Runs one slice of each job that the stream announces."""

from collections.abc import Callable, Mapping
from typing import Any

import msgspec
from msgspec.structs import replace

from fanlog_service.aws.batches import Failures, Record, each_record, image_of
from fanlog_service.clock import MINUTE
from fanlog_service.jobs.model import Job, JobFailed, Step, Task
from fanlog_service.jobs.store import JobStore
from fanlog_service.platform import Platform

Worker = Callable[[Any, Job], Step]
"""Does a few seconds of one kind of task."""

LONGEST_BACKOFF_SECONDS = 5 * MINUTE


class JobRunner:
    def __init__(self, platform: Platform, workers: Mapping[type[Task], Worker]) -> None:
        self._telemetry = platform.telemetry
        self._jobs = JobStore(platform)
        self._workers = {model.kind: (model, worker) for model, worker in workers.items()}

    def __call__(self, event: dict[str, Any]) -> Failures:
        return each_record(event, self._run, self._telemetry)

    def _run(self, record: Record) -> None:
        announced = image_of(record)
        stored = self._jobs.get(announced["pk"].removeprefix("JOB#"))
        # A record that is brought again must not start a second chain of slices.
        if stored and stored.rev == announced["rev"]:
            job, wait_seconds = self._run_slice(stored.job)
            if not self._jobs.save(job, stored.rev, wait_seconds):
                self._count_if_cancelled(job)

    def _count_if_cancelled(self, ran: Job) -> None:
        """The slice in hand finishes although its job is cancelled, so the job must own up to it."""
        stored = self._jobs.get(ran.id)
        if stored and stored.job.status == "cancelled":
            self._jobs.save(replace(stored.job, processed=ran.processed, skipped=ran.skipped), stored.rev)

    def _run_slice(self, job: Job) -> tuple[Job, float]:
        try:
            model, worker = self._workers[job.kind]
            step = worker(msgspec.json.decode(job.task, type=model), job)
        except JobFailed as error:
            return replace(job, status="failed", error=str(error)), 0
        except Exception:
            # Waiting in the table, rather than failing the record, keeps the stream's other jobs moving.
            task = msgspec.json.decode(job.task)
            ids = {name: value for name, value in task.items() if name.endswith("_id") or name == "only"}
            self._telemetry.log.exception("job slice failed", job_id=job.id, kind=job.kind, extra=ids)
            self._telemetry.alert("JobFailures")
            return replace(job, failures=job.failures + 1), min(2**job.failures, LONGEST_BACKOFF_SECONDS)
        job = replace(
            job, processed=job.processed + step.processed, skipped=job.skipped + step.skipped, failures=0
        )
        if step.resume is None:
            return replace(job, status="done"), 0
        return replace(job, task=msgspec.Raw(msgspec.json.encode(step.resume))), step.wait_seconds
