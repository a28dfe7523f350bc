"""The job that sends part of the log to a standard push subscription."""

from itertools import compress

from msgspec import Struct
from msgspec.structs import replace

from fanlog_service.fanout.enqueuer import Enqueuer
from fanlog_service.filtering.budget import Budget
from fanlog_service.jobs.model import Job, JobFailed, Step, Task
from fanlog_service.log.reader import LogReader
from fanlog_service.platform import Platform
from fanlog_service.queues.backlog import Backlog
from fanlog_service.queues.envelope import Delivery
from fanlog_service.subscriptions.acknowledged import AcknowledgedOffsets
from fanlog_service.subscriptions.filter_history import FilterHistory
from fanlog_service.subscriptions.matching import AppliedFilter
from fanlog_service.subscriptions.store import SubscriptionStore
from fanlog_service.topics.store import TopicStore

SLICE = 200


class Span(Struct, frozen=True, array_like=True):
    partition: int
    start: int
    stop: int


class Replay(Task, frozen=True):
    kind = "replay"
    subscription_id: str
    spans: tuple[Span, ...]
    history: bool = False
    """What a new subscription asked for with `startFrom`: it sees these for the first time."""


class Replayer:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._reader = LogReader(platform, AcknowledgedOffsets(platform))
        self._filters = FilterHistory(platform)
        self._enqueuer = Enqueuer(platform)
        self._topics = TopicStore(platform)
        self._subscriptions = SubscriptionStore(platform)

    def replay(self, task: Replay, job: Job) -> Step:
        """`processed` counts the messages sent, and `skipped` those that retention took first."""
        subscription = self._subscriptions.get(task.subscription_id)
        topic = self._topics.get(subscription.topic_id) if subscription else None
        # Nobody watches a history job, so what a revocation cuts off must become dead letters.
        if not (
            subscription and topic and not topic.deleted and (task.history or subscription.entitled(topic))
        ):
            raise JobFailed("the subscription was deleted, or lost its right to the topic")
        if not task.spans:
            return Step()
        span, *later = task.spans
        start = min(span.stop, max(span.start, self._reader.window(topic, span.partition).earliest))
        chunk = self._reader.read(topic, span.partition, range(start, min(span.stop, start + SLICE)))
        # A replay goes through the present filter, and history through the one that it was asked for with.
        judge = subscription if task.history else subscription.with_settings(filter_since=0)
        wanted = AppliedFilter(judge, self._filters).wanted((x.message for x in chunk.logged), Budget())
        reached = chunk.start + len(wanted)
        deliveries = [
            Delivery(message) if task.history else Delivery(message, run=job.id, replay_id=job.id)
            for _, entry, message in compress(chunk.logged, wanted)
            # Fan-out itself delivered whatever it saw once the subscription had joined.
            if not (task.history and entry.topic_version >= subscription.start.joined_version)
        ]
        if task.history:
            deliveries = list(self._enqueuer.permitted(topic, subscription, deliveries))
        Backlog(self._platform, subscription).add(deliveries)
        spans = (replace(span, start=reached), *later) if reached < span.stop else tuple(later)
        return Step(replace(task, spans=spans) if spans else None, len(deliveries), chunk.start - span.start)
