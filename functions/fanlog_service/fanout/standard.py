"""Fan-out for standard topics."""

from collections.abc import Sequence

from msgspec.structs import replace

from fanlog_service.clock import HOUR
from fanlog_service.deadletters.writer import DeadLetterWriter, FailedDelivery
from fanlog_service.fanout.enqueuer import Enqueuer
from fanlog_service.fanout.slices import (
    MESSAGES_PER_SLICE,
    SLICE_BYTES,
    SUBSCRIPTIONS_PER_SLICE,
    backoff_seconds,
    start_once,
)
from fanlog_service.jobs.fanout import FanOut
from fanlog_service.jobs.model import Job, Step
from fanlog_service.jobs.store import JobStore
from fanlog_service.messages.model import Message
from fanlog_service.platform import Platform
from fanlog_service.queues.backlog import Packed
from fanlog_service.queues.envelope import Delivery
from fanlog_service.subscriptions.cache import TopicSubscribers
from fanlog_service.subscriptions.model import Subscription

QUEUE_RETRY_SECONDS = HOUR

SubscriptionBatch = tuple[Subscription, list[Delivery]]


class StandardFanOut:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._enqueuer = Enqueuer(platform)
        self._dead_letters = DeadLetterWriter(platform)
        self._jobs = JobStore(platform)

    def run_slice(
        self, subscribers: TopicSubscribers, messages: Sequence[Message], task: FanOut
    ) -> FanOut | None:
        """Serve the next subscriptions, and return what is left to do."""
        batches, more = _next_batches(subscribers, messages, task.after)
        packed: Packed = {}
        refused = self._platform.parallel(lambda batch: self._enqueuer.enqueue(*batch, packed), batches)
        for (subscription, _), unsent in zip(batches, refused, strict=True):
            if unsent:
                ids = tuple(delivery.message.id for delivery in unsent)
                start_once(self._jobs, FanOut(subscribers.topic.id, ids, only=subscription.id))
        self._platform.telemetry.count("FannedOut", sum(len(deliveries) for _, deliveries in batches))
        return replace(task, after=batches[-1][0].id) if more else None

    def retry(self, subscription: Subscription, messages: Sequence[Message], task: FanOut, job: Job) -> Step:
        unsent = self._enqueuer.enqueue(subscription, [Delivery(message) for message in messages], {})
        now = self._platform.clock.now()
        if unsent and now - job.created_at < QUEUE_RETRY_SECONDS:
            ids = tuple(delivery.message.id for delivery in unsent)
            return Step(replace(task, message_ids=ids), wait_seconds=backoff_seconds(job, now))
        self._dead_letters.write(
            subscription, [FailedDelivery(delivery, "queueUnavailable") for delivery in unsent]
        )
        return Step()


def _next_batches(
    subscribers: TopicSubscribers, messages: Sequence[Message], after: str
) -> tuple[list[SubscriptionBatch], bool]:
    matched = [(Delivery(m), m.published_at, m.content.size, subscribers.matching(m)) for m in messages]
    batches: list[SubscriptionBatch] = []
    count = size = 0
    for subscription_id in sorted(set[str]().union(*(ids for *_, ids in matched))):
        subscription = subscribers.entitled(subscription_id) if subscription_id > after else None
        if subscription is None:
            continue
        if len(batches) == SUBSCRIPTIONS_PER_SLICE or count >= MESSAGES_PER_SLICE or size >= SLICE_BYTES:
            return batches, True
        own = [
            (d, n)
            for d, at, n, ids in matched
            if subscription_id in ids and at >= subscription.start.not_before
        ]
        batches.append((subscription, [delivery for delivery, _ in own]))
        count += len(own)
        size += sum(n for _, n in own)
    return batches, False
