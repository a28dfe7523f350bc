"""Fan-out for standard topics."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from fanlog_service.clock import HOUR
from fanlog_service.deadletters.writer import DeadLetterWriter, FailedDelivery
from fanlog_service.fanout.enqueuer import Enqueuer
from fanlog_service.fanout.planning import Planner
from fanlog_service.fanout.slices import backoff_seconds, start_once
from fanlog_service.filtering.budget import Budget
from fanlog_service.jobs.fanout import FanOut
from fanlog_service.jobs.model import Job, Step
from fanlog_service.jobs.store import JobStore
from fanlog_service.messages.model import Message
from fanlog_service.platform import Platform
from fanlog_service.queues.backlog import Packed
from fanlog_service.queues.envelope import Delivery
from fanlog_service.subscriptions.model import Subscription
from fanlog_service.subscriptions.subscribers import TopicSubscribers
from fanlog_service.topics.model import Topic

QUEUE_RETRY_SECONDS = HOUR


Batches = Sequence[tuple[Subscription, Sequence[Delivery]]]
Signer = Callable[[Topic, Batches], Batches]
"""Adds the signatures that several subscribers can share."""


class StandardFanOut:
    def __init__(self, platform: Platform, sign: Signer) -> None:
        self._sign = sign
        self._platform = platform
        self._planner = Planner(platform)
        self._enqueuer = Enqueuer(platform)
        self._dead_letters = DeadLetterWriter(platform)
        self._jobs = JobStore(platform)

    def run_slice(
        self,
        subscribers: TopicSubscribers,
        messages: Sequence[Message],
        task: FanOut,
        budget: Budget,
        in_job: bool,
    ) -> FanOut | None:
        """Serve the next subscriptions, and return what is left to do."""
        planned, left = self._planner.plan(subscribers, messages, task.after, budget, in_job)
        batches = self._sign(subscribers.topic, planned)
        packed: Packed = {}
        refused = self._platform.parallel(
            lambda batch: self._enqueuer.enqueue(subscribers.topic, *batch, packed), batches
        )
        for (subscription, _), unsent in zip(batches, refused, strict=True):
            if unsent:
                ids = tuple(delivery.message.id for delivery in unsent)
                start_once(self._jobs, FanOut(subscribers.topic.id, ids, only=subscription.id))
        self._platform.telemetry.count("FannedOut", sum(len(deliveries) for _, deliveries in batches))
        parts = (*left, *task.later)
        if not parts:
            return None
        return replace(task, message_ids=parts[0].message_ids, after=parts[0].after, later=parts[1:])

    def retry(
        self, topic: Topic, subscription: Subscription, messages: Sequence[Message], task: FanOut, job: Job
    ) -> Step:
        unsent = self._enqueuer.enqueue(topic, subscription, [Delivery(message) for message in messages], {})
        now = self._platform.clock.now()
        if unsent and now - job.created_at < QUEUE_RETRY_SECONDS:
            ids = tuple(delivery.message.id for delivery in unsent)
            return Step(replace(task, message_ids=ids), wait_seconds=backoff_seconds(job, now))
        self._dead_letters.write(
            subscription, [FailedDelivery(delivery, "queueUnavailable") for delivery in unsent]
        )
        return Step()
