"""Putting messages into one subscription's queue, within the backlog that it allows."""

from collections.abc import Sequence

from fanlog_service.aws.clients import AWS_FAILURES
from fanlog_service.deadletters.writer import DeadLetterWriter, FailedDelivery
from fanlog_service.platform import Platform
from fanlog_service.queues.backlog import Backlog, Packed
from fanlog_service.queues.counters import CounterStore, Counts
from fanlog_service.queues.envelope import Delivery
from fanlog_service.subscriptions.events import LifecycleEvents
from fanlog_service.subscriptions.model import Subscription


class Enqueuer:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._dead_letters = DeadLetterWriter(platform)
        self._counters = CounterStore(platform)
        self._events = LifecycleEvents(platform)

    def enqueue(
        self, subscription: Subscription, deliveries: Sequence[Delivery], packed: Packed
    ) -> list[Delivery]:
        """Return those that must be tried again."""
        backlog = Backlog(self._platform, subscription)
        limit = subscription.policy.max_backlog
        try:
            room = max(0, limit - backlog.depth()) if limit and deliveries else len(deliveries)
        except AWS_FAILURES:
            return list(deliveries)
        fitting, excess = deliveries[:room], deliveries[room:]
        if unsent := backlog.try_add(fitting, packed):
            return [*unsent, *excess]
        try:
            self._overflow(subscription, excess)
        except AWS_FAILURES:
            return list(excess)
        return []

    def count_dropped(self, subscription: Subscription, count: int, reason: str | None) -> None:
        """With a reason, it is also an event."""
        self._counters.add(subscription.id, Counts(dropped=count))
        self._platform.telemetry.count("Dropped", count)
        if reason:
            self._events.emit(subscription, "subscription.dropped", reason)

    def _overflow(self, subscription: Subscription, excess: Sequence[Delivery]) -> None:
        if excess and subscription.policy.overflow == "dropNewest":
            only_events = all(delivery.message.content.lifecycle for delivery in excess)
            self.count_dropped(subscription, len(excess), None if only_events else "overflow")
        else:
            self._dead_letters.write(
                subscription, [FailedDelivery(delivery, "overflow") for delivery in excess]
            )
