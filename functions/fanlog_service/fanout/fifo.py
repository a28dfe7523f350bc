"""Fan-out for FIFO topics.

Streams order records only within an item, so fan-out ignores a record's content. Each subscription has a
cursor in each partition, and is sent what the log holds beyond it. Two invocations may send the same
messages at once. Each sends in order and SQS drops the repeats, so a group's order holds without a lock.

The subscriptions are read after the log's heads, so no message is judged by a filter or a right that is
older than the message.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from fanlog_service.aws.clients import Incomplete
from fanlog_service.clock import MINUTE
from fanlog_service.fanout.budgets import BudgetFor
from fanlog_service.fanout.cursor_sender import CursorSender
from fanlog_service.fanout.slices import SUBSCRIPTIONS_PER_SLICE, backoff_seconds, start_once
from fanlog_service.filtering.budget import Budget
from fanlog_service.jobs.fanout import FanOut
from fanlog_service.jobs.model import Job, Step
from fanlog_service.jobs.store import JobStore
from fanlog_service.log.reader import LogChunk, LogReader
from fanlog_service.log.signal import AppendSignal
from fanlog_service.log.store import LogStore
from fanlog_service.platform import Platform
from fanlog_service.queues.backlog import Packed
from fanlog_service.subscriptions.acknowledged import AcknowledgedOffsets
from fanlog_service.subscriptions.cache import SubscriptionCache
from fanlog_service.subscriptions.cursors import CursorStore, StoredCursor
from fanlog_service.subscriptions.filter_history import FilterHistory
from fanlog_service.subscriptions.leasing import Lease
from fanlog_service.subscriptions.matching import STEPS_PER_SLICE, AppliedFilter, Subjects
from fanlog_service.subscriptions.model import Subscription
from fanlog_service.subscriptions.subscribers import TopicSubscribers

CHUNK_LENGTH = 100
SLICE_SECONDS = 5
# A job that is catching a cursor up holds it, so that each new message does not start another.
HOLD_SECONDS = 15 * MINUTE


class FifoFanOut:
    def __init__(self, platform: Platform, cache: SubscriptionCache) -> None:
        self._platform = platform
        self._cache = cache
        self._reader = LogReader(platform, AcknowledgedOffsets(platform))
        self._log = LogStore(platform)
        self._signal = AppendSignal(platform)
        self._cursors = CursorStore(platform)
        self._filters = FilterHistory(platform)
        self._sender = CursorSender(platform)
        self._jobs = JobStore(platform)

    def run_slice(self, task: FanOut, budget_for: BudgetFor) -> FanOut | None:
        """Serve the next subscriptions, and return what is left to do."""
        topic_id, partitions, after = task.topic_id, task.partitions, task.after
        heads = self._log.heads(topic_id, partitions)
        subscribers = self._cache.load(topic_id)
        if subscribers is None:
            return None
        if any(heads[partition].end < end for partition, end in zip(partitions, task.ends, strict=False)):
            # A transaction's items show one by one, and no later record may come to trigger this again.
            raise Incomplete(f"a head of {topic_id} does not show its latest append yet")
        if task.ends and not after and subscribers.needs_signal:
            self._signal.send(topic_id)
        waiting = [s for name, s in sorted(subscribers.by_id.items()) if name > after and not s.pull]
        served = waiting[: max(1, SUBSCRIPTIONS_PER_SLICE // len(partitions))]
        if not served:
            return None
        budget = budget_for(subscribers.topic)
        self._platform.parallel(
            lambda n: self._serve(subscribers, served, n, heads[n].end, budget), partitions
        )
        return replace(task, after=served[-1].id) if waiting[len(served) :] else None

    def catch_up(
        self, subscribers: TopicSubscribers, subscription: Subscription, task: FanOut, job: Job
    ) -> Step:
        clock = self._platform.clock
        stop_at = clock.now() + SLICE_SECONDS
        cursors = self._cursors.of_subscription(subscription, task.partitions)
        # Read after the cursors. Whoever found one held by this job had written to the log before that.
        heads = self._log.heads(subscribers.topic.id, task.partitions)
        latest = self._cache.load(subscribers.topic.id, transactional=True)
        if latest is None or latest.by_id.get(subscription.id) != subscription:
            return Step(task)
        applied, budget = AppliedFilter(subscription, self._filters), Budget()
        left, stuck = [], False
        for partition, stored in cursors.items():
            cursor, end = stored.cursor, heads[partition].end
            own = cursor.lease is not None and cursor.lease.id == job.id
            if not own and (cursor.committed >= end or not self._may_move(subscription, stored)):
                continue
            # It is looked at once more even when finished, for what arrived while it was held.
            left.append(partition)
            has_time = clock.now() < stop_at and budget.spent <= STEPS_PER_SLICE
            if cursor.epoch == subscription.start.epoch and has_time:
                chunk = self._read(latest, partition, cursor.committed, end)
                wanted = applied.wanted((logged.message for logged in chunk.logged), budget)
                sent = self._sender.send(latest.topic, subscription, stored, chunk, wanted, {})
                hold = Lease(job.id, clock.now() + HOLD_SECONDS) if sent.cursor.committed < end else None
                self._cursors.save(sent.stored, replace(sent.cursor, lease=hold))
                stuck |= sent.stuck
        if not left:
            return Step()
        wait_seconds = backoff_seconds(job, clock.now()) if stuck else 0
        return Step(replace(task, partitions=tuple(left)), wait_seconds=wait_seconds)

    def _serve(
        self,
        subscribers: TopicSubscribers,
        subscriptions: Sequence[Subscription],
        partition: int,
        end: int,
        budget: Budget,
    ) -> None:
        cursors = self._cursors.in_partition(subscriptions, partition)
        due = [
            s
            for s in subscriptions
            if cursors[s.id].cursor.committed < end and self._may_move(s, cursors[s.id])
        ]
        starts = sorted({cursors[s.id].cursor.committed for s in due})
        # Nearly always there is one start. Stragglers beyond a few are left to their own jobs.
        chunks = {start: self._read(subscribers, partition, start, end) for start in starts[-3:]}
        packed: Packed = {}
        subjects = Subjects()
        # Before any thread starts, because the subjects are shared. What the budget leaves goes to jobs.
        wanted = {
            s.id: AppliedFilter(s, self._filters, subjects).wanted((x.message for x in chunk.logged), budget)
            for s in due
            if (chunk := chunks.get(cursors[s.id].cursor.committed))
        }

        def serve(subscription: Subscription) -> None:
            stored = cursors[subscription.id]
            cursor = stored.cursor
            if chunk := chunks.get(cursor.committed):
                stored, cursor, _ = self._sender.send(
                    subscribers.topic, subscription, stored, chunk, wanted[subscription.id], packed
                )
            saved = self._cursors.save(stored, replace(cursor, lease=None))
            if not saved or cursor.committed < end:
                task = FanOut(subscribers.topic.id, partitions=(partition,), only=subscription.id)
                start_once(self._jobs, task, end, subscription.start.epoch)

        self._platform.parallel(serve, due)

    def _may_move(self, subscription: Subscription, stored: StoredCursor) -> bool:
        """A later epoch means a seek, which started a job of its own."""
        now = self._platform.clock.now()
        return stored.cursor.epoch == subscription.start.epoch and not stored.cursor.held(now)

    def _read(self, subscribers: TopicSubscribers, partition: int, start: int, end: int) -> LogChunk:
        span = range(start, max(start, min(end, start + CHUNK_LENGTH)))
        return self._reader.read(subscribers.topic, partition, span, evicted_too=True)
