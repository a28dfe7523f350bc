"""The one writer of each standard partition.

A contended head manages about 50 appends a second. Fan-out therefore sends references to a FIFO queue,
grouped by partition, and this function appends each batch of them as one segment.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import msgspec

from fanlog_service.aws.batches import Failures, Record, failures, ids_of, report_failure
from fanlog_service.aws.clients import Incomplete
from fanlog_service.aws.items import FORMAT_VERSION, UnknownFormat
from fanlog_service.aws.queues import MAX_BATCH_ENTRIES, Outgoing, Queue
from fanlog_service.aws.table import chunks
from fanlog_service.cache import Cache
from fanlog_service.fanout.replay import Replay, Span
from fanlog_service.fanout.slices import start_once
from fanlog_service.ids import digest
from fanlog_service.jobs.fanout import MoveOrEraseUnlogged
from fanlog_service.jobs.model import Job, Step, Task
from fanlog_service.jobs.store import JobStore
from fanlog_service.log.model import Entry
from fanlog_service.log.signal import AppendSignal
from fanlog_service.log.store import LogStore
from fanlog_service.messages.model import Message, partition_of
from fanlog_service.platform import Platform
from fanlog_service.subscriptions.store import SubscriptionStore
from fanlog_service.topics.model import Topic
from fanlog_service.topics.store import TopicStore
from fanlog_service.topology import SEQUENCE_QUEUE

# Ten of these make one segment, which must stay well under DynamoDB's 400 KB.
ENTRIES_PER_APPEND = 500


class Barrier(msgspec.Struct, frozen=True):
    """Follows all that was fanned out before a subscription joined. Its history ends where this arrives."""

    subscription_id: str
    start: int


class Append(msgspec.Struct, frozen=True):
    v: int
    topic_id: str
    partition: int
    entries: tuple[Entry, ...] = ()
    barrier: Barrier | None = None
    signal: bool = False
    """Whether to send the topic's `AppendSignal` afterwards."""

    @property
    def name(self) -> str:
        """The same when fan-out sends it again, whatever version of the topic it saw that time."""
        ids = [entry.message_id for entry in self.entries]
        return digest(self.topic_id, self.partition, ids, self.barrier, digits=24)


class AwaitHistory(Task, frozen=True):
    kind = "awaitHistory"
    subscription_id: str


def _appends(topic: Topic, messages: Sequence[Message], signal: bool) -> list[Append]:
    entries: dict[int, list[Entry]] = defaultdict(list)
    for message in messages:
        entry = Entry(message.id, message.content.size, topic.version)
        entries[partition_of(message.id, topic.partitions)].append(entry)
    return [
        Append(FORMAT_VERSION, topic.id, partition, tuple(chunk), signal=signal)
        for partition, run in entries.items()
        for chunk in chunks(run, ENTRIES_PER_APPEND)
    ]


class SequenceQueue:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform

    def append(self, topic: Topic, messages: Sequence[Message], signal: bool) -> tuple[str, ...]:
        """Return the ids of those that may not have been queued. Given again, they make the same appends."""
        appends = _appends(topic, messages, signal)
        return tuple(entry.message_id for unsent in self._send(appends) for entry in unsent.entries)

    def append_each(self, batches: Sequence[tuple[Topic, Sequence[Message]]]) -> dict[str, tuple[str, ...]]:
        """`append` for topics that need no signal, in shared calls. No call waits for another, so a topic
        may have only one append for each partition."""
        appends = [
            append for topic, messages in batches for append in _appends(topic, messages, signal=False)
        ]
        unsent: dict[str, tuple[str, ...]] = {topic.id: () for topic, _ in batches}
        for refused in self._platform.parallel(self._send, chunks(appends, MAX_BATCH_ENTRIES)):
            for append in refused:
                unsent[append.topic_id] += tuple(entry.message_id for entry in append.entries)
        return unsent

    def await_history(self, task: AwaitHistory, job: Job) -> Step:
        if subscription := SubscriptionStore(self._platform).transact_get(task.subscription_id):
            # A fan-out that appends after the barrier must see the version that the subscription joined at.
            TopicStore(self._platform).transact_get(subscription.topic_id)
            barriers = [
                Append(FORMAT_VERSION, subscription.topic_id, n, barrier=Barrier(subscription.id, start))
                for n, start in enumerate(subscription.start.offsets)
            ]
            if self._send(barriers):
                raise Incomplete("the sequence queue did not take every barrier")
        return Step()

    def _send(self, appends: Sequence[Append]) -> list[Append]:
        queue = Queue(self._platform.clients, self._platform.settings.queue_url(SEQUENCE_QUEUE))
        bodies = [
            Outgoing(msgspec.json.encode(a).decode(), f"{a.topic_id}-{a.partition}", a.name) for a in appends
        ]
        return [appends[index] for index in queue.send(bodies)]


class Sequencer:
    def __init__(self, platform: Platform) -> None:
        self._telemetry = platform.telemetry
        # Cached, or a topic's every partition would be reading its one item for each batch.
        self._topics = Cache(TopicStore(platform).get, platform.clock, platform.settings.cache_seconds)
        self._log = LogStore(platform)
        self._signal = AppendSignal(platform)
        self._jobs = JobStore(platform)

    def __call__(self, event: dict[str, Any]) -> Failures:
        groups: dict[str, list[Record]] = defaultdict(list)
        for record in event["Records"]:
            groups[record["attributes"]["MessageGroupId"]].append(record)
        failed: list[Record] = []
        for group, records in groups.items():
            try:
                self._append([msgspec.json.decode(record["body"], type=Append) for record in records])
            except Exception:
                topic_id, _, partition = group.rpartition("-")
                ids = {"topic_id": topic_id, "partition": partition, **ids_of(records[0])}
                report_failure(self._telemetry, "append failed", **ids)
                failed += records
        return failures(failed)

    def _append(self, appends: Sequence[Append]) -> None:
        if any(append.v > FORMAT_VERSION for append in appends):
            raise UnknownFormat("a message in the sequence queue has a later format version")
        topic_id, partition = appends[0].topic_id, appends[0].partition
        topic = self._topics.get(topic_id)
        if topic and any(entry.topic_version > topic.version for a in appends for entry in a.entries):
            topic = self._topics.reload(topic_id)
        if topic is None or topic.deleted:
            self._erase_unlogged(appends)
            return
        runs: dict[str, Sequence[Entry]] = {append.name: append.entries for append in appends}
        end = self._log.append(topic, partition, runs, lambda: self._exists(topic_id))
        if not end:
            self._erase_unlogged(appends)
        if any(append.signal for append in appends):
            self._signal.send(topic_id)
        for barrier in filter(None, (append.barrier for append in appends)):
            if barrier.start < end:
                history = Replay(
                    barrier.subscription_id, (Span(partition, barrier.start, end),), history=True
                )
                self._jobs.start(history, job_id=f"job_{digest(barrier.subscription_id, partition)}")

    def _erase_unlogged(self, appends: Sequence[Append]) -> None:
        for append in appends:
            if ids := tuple(entry.message_id for entry in append.entries):
                start_once(self._jobs, MoveOrEraseUnlogged(append.topic_id, ids))

    def _exists(self, topic_id: str) -> bool:
        topic = self._topics.reload(topic_id)
        return topic is not None and not topic.deleted
