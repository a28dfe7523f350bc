"""Appends the fact that no conclusive receipt came in time, or that a text expired before it could be sent.

It reads only what is due.
"""

from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace

from fanlog_service.aws.batches import report_failure
from fanlog_service.jobs.model import Job, Step, Task
from fanlog_service.jobs.store import JobStore
from fanlog_service.jobs.sweeping import Call, independently
from fanlog_service.platform import Platform
from fanlog_service.receipts.ledger import deadline_fact
from fanlog_service.receipts.stores.outbound import Due, OutboundStore
from fanlog_service.topology import OUTBOUND_TABLE

DUE_PER_SWEEP = 10
DUE_PER_SLICE = 500


class SweepDeadlines(Task, frozen=True):
    """The rest of one shard, when a carrier has gone quiet and more is due than a sweep takes."""

    kind = "sweepDeadlines"
    shard: int
    until: float
    after: str


class Deadlines:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._retrying = platform.table(OUTBOUND_TABLE).retrying
        self._outbound = OutboundStore(platform)
        self._jobs = JobStore(platform)

    def sweep(self) -> None:
        shards = range(self._outbound.due_shards)
        independently(self._platform, (partial(self._sweep_shard, number) for number in shards))

    def resume(self, task: SweepDeadlines, job: Job) -> Step:
        due = self._outbound.due(task.shard, task.until, task.after, DUE_PER_SLICE)
        try:
            independently(self._platform, self._expiries(due))
        except Exception:
            # They stay due for the next sweep, and must not hold up those behind them.
            report_failure(self._platform.telemetry, "deadlines not applied", job_id=job.id)
        more = len(due) == DUE_PER_SLICE
        return Step(SweepDeadlines(task.shard, task.until, due[-1].position) if more else None, len(due))

    def _sweep_shard(self, number: int) -> None:
        now = self._platform.clock.now()
        due = self._outbound.due(number, now, None, DUE_PER_SWEEP)
        calls = self._expiries(due)
        if len(due) == DUE_PER_SWEEP:
            calls.append(partial(self._jobs.start, SweepDeadlines(number, now, due[-1].position)))
        independently(self._platform, calls)

    def _expiries(self, due: Sequence[Due]) -> list[Call]:
        return [partial(self._retrying, partial(self._expire, entry.outbound_id)) for entry in due]

    def _expire(self, outbound_id: str) -> None:
        # The index may be behind, so the state decides.
        outbound = self._outbound.get(outbound_id)
        if outbound and (fact := deadline_fact(outbound, self._platform.clock.now())):
            expired = [self._outbound.dropping_text(outbound_id)] if fact.reason == "expired" else []
            if fact.reason == "refused":
                # Every route refused it, and only the ledger has the last one's words.
                refusal = self._outbound.ledger(outbound_id)[-1]
                fact = replace(fact, code=refusal.code, reason=refusal.reason or fact.reason)
            self._outbound.append(outbound, [fact], *expired)
            self._platform.telemetry.count("DeadlinesPassed")
