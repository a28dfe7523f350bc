"""Wakes the jobs whose time has come."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

from fanlog_service.aws.batches import report_failure
from fanlog_service.jobs.model import Job, Step, Task
from fanlog_service.jobs.store import DUE_SHARDS, DueJob, JobStore
from fanlog_service.platform import Platform

DUE_PER_SWEEP = 100
DUE_PER_SLICE = 500

Call = Callable[[], object]


def independently(platform: Platform, calls: Iterable[Call]) -> None:
    """Make every call, side by side, and only then raise the first failure."""

    def failure_of(call: Call) -> Exception | None:
        try:
            call()
        except Exception as error:
            return error
        return None

    if errors := [error for error in platform.parallel(failure_of, calls) if error]:
        for other in sorted(set(map(repr, errors)) - {repr(errors[0])}):
            errors[0].add_note(f"Another call failed too: {other}")
        raise errors[0]


class WakeJobs(Task, frozen=True):
    """The rest of one shard, when more jobs are due than a sweep takes."""

    kind = "wakeJobs"
    shard: int
    until: float
    after: str


class JobWaker:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._jobs = JobStore(platform)

    def sweep(self) -> None:
        independently(self._platform, (partial(self._sweep_shard, number) for number in range(DUE_SHARDS)))

    def resume(self, task: WakeJobs, job: Job) -> Step:
        due = self._jobs.due(task.shard, task.until, task.after, DUE_PER_SLICE)
        try:
            independently(self._platform, self._wakes(due))
        except Exception:
            # They stay due for the next sweep, and must not hold up those behind them.
            report_failure(self._platform.telemetry, "jobs not woken", job_id=job.id)
        more = len(due) == DUE_PER_SLICE
        return Step(WakeJobs(task.shard, task.until, due[-1].position) if more else None, len(due))

    def _sweep_shard(self, number: int) -> None:
        now = self._platform.clock.now()
        due = self._jobs.due(number, now, None, DUE_PER_SWEEP)
        calls = self._wakes(due)
        if len(due) == DUE_PER_SWEEP:
            calls.append(partial(self._jobs.start, WakeJobs(number, now, due[-1].position)))
        independently(self._platform, calls)

    def _wakes(self, due: Sequence[DueJob]) -> list[Call]:
        return [partial(self._jobs.wake, entry.job_id) for entry in due]
