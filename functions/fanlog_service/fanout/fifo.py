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
from fanlog_service.fanout.enqueuer import Enqueuer
from fanlog_service.fanout.slices import SUBSCRIPTIONS_PER_SLICE, backoff_seconds, start_once
from fanlog_service.jobs.fanout import FanOut
from fanlog_service.jobs.model import Job, Step
from fanlog_service.jobs.store import JobStore
from fanlog_service.log.reader import LogChunk, LogReader
from fanlog_service.log.store import LogStore
from fanlog_service.platform import Platform
from fanlog_service.queues.backlog import Packed
from fanlog_service.queues.envelope import Delivery
from fanlog_service.subscriptions.acknowledged import AcknowledgedOffsets
from fanlog_service.subscriptions.cache import SubscriptionCache, TopicSubscribers, filter_of
from fanlog_service.subscriptions.cursors import CursorStore, StoredCursor
from fanlog_service.subscriptions.leasing import Lease
from fanlog_service.subscriptions.model import Subscription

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
        self._cursors = CursorStore(platform)
        self._enqueuer = Enqueuer(platform)
        self._jobs = JobStore(platform)

    def run_slice(self, task: FanOut) -> FanOut | None:
        """Serve the next subscriptions, and return what is left to do."""
        topic_id, partitions, after = task.topic_id, task.partitions, task.after
        heads = self._log.heads(topic_id, partitions)
        subscribers = self._cache.load(topic_id)
        if subscribers is None:
            return None
        if any(heads[partition].end < end for partition, end in zip(partitions, task.ends, strict=False)):
            # A transaction's items show one by one, and no later record may come to trigger this again.
            raise Incomplete(f"a head of {topic_id} does not show its latest append yet")
        waiting = [s for name, s in sorted(subscribers.by_id.items()) if name > after and not s.pull]
        served = waiting[: max(1, SUBSCRIPTIONS_PER_SLICE // len(partitions))]
        if not served:
            return None
        self._platform.parallel(lambda n: self._serve(subscribers, served, n, heads[n].end), partitions)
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
        if latest is None or latest.entitled(subscription.id) != subscription:
            return Step(task)
        left, stuck = [], False
        for partition, stored in cursors.items():
            cursor, end = stored.cursor, heads[partition].end
            own = cursor.lease is not None and cursor.lease.id == job.id
            if not own and (cursor.committed >= end or not self._may_move(subscription, stored)):
                continue
            # It is looked at once more even when finished, for what arrived while it was held.
            left.append(partition)
            if cursor.epoch == subscription.start.epoch and clock.now() < stop_at:
                chunk = self._read(subscribers, partition, cursor.committed, end)
                reached = self._send(subscription, stored, chunk, {})
                hold = Lease(job.id, clock.now() + HOLD_SECONDS) if reached < end else None
                self._cursors.save(stored, replace(cursor, committed=reached, lease=hold))
                stuck |= reached < chunk.end
        if not left:
            return Step()
        wait_seconds = backoff_seconds(job, clock.now()) if stuck else 0
        return Step(replace(task, partitions=tuple(left)), wait_seconds=wait_seconds)

    def release_cursors(self, subscription: Subscription, task: FanOut, job: Job) -> Step:
        """End the job of a subscription that has lost its right, which it may be given again."""
        cursors = self._cursors.of_subscription(subscription, task.partitions).values()
        held = [stored for stored in cursors if stored.cursor.lease and stored.cursor.lease.id == job.id]
        for stored in held:
            self._cursors.save(stored, replace(stored.cursor, lease=None))
        # One more slice, in case the right came back while a cursor was still held.
        return Step(task if held else None)

    def _serve(
        self, subscribers: TopicSubscribers, subscriptions: Sequence[Subscription], partition: int, end: int
    ) -> None:
        cursors = self._cursors.in_partition(subscriptions, partition)
        due = [
            s
            for s in subscriptions
            if cursors[s.id].cursor.committed < end and self._may_move(s, cursors[s.id])
        ]
        starts = sorted({cursors[s.id].cursor.committed for s in due if subscribers.entitled(s.id)})
        # Nearly always there is one start. Stragglers beyond a few are left to their own jobs.
        chunks = {start: self._read(subscribers, partition, start, end) for start in starts[-3:]}
        packed: Packed = {}

        def serve(subscription: Subscription) -> None:
            stored = cursors[subscription.id]
            if not subscribers.entitled(subscription.id):
                # Or all that is published without its right would be sent once the right came back.
                self._cursors.save(stored, replace(stored.cursor, committed=end, lease=None))
                return
            chunk = chunks.get(stored.cursor.committed)
            reached = self._send(subscription, stored, chunk, packed) if chunk else stored.cursor.committed
            saved = self._cursors.save(stored, replace(stored.cursor, committed=reached, lease=None))
            if not saved or reached < end:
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

    def _send(self, subscription: Subscription, stored: StoredCursor, chunk: LogChunk, packed: Packed) -> int:
        """Return the offset below which nothing is left to send."""
        if lost := chunk.start - stored.cursor.committed:
            self._enqueuer.count_dropped(subscription, lost, "expiredBeforeFanOut")
        wanted = filter_of(subscription)
        epoch = subscription.start.epoch_at(chunk.logged[0].message.place) if chunk.logged else 0
        name = f"epoch{epoch}" if epoch else ""
        offsets = {
            Delivery(message, name, epoch=epoch): offset
            for offset, _, message in chunk.logged
            if wanted(message)
        }
        unsent = self._enqueuer.enqueue(subscription, list(offsets), packed)
        self._platform.telemetry.count("FannedOut", len(offsets) - len(unsent))
        return min((offsets[delivery] for delivery in unsent), default=chunk.end)
