"""Putting messages into one subscription's queue, within its right to them and the backlog that it allows."""

from collections.abc import Sequence
from itertools import compress

from msgspec.structs import replace

from fanlog_service.aws.clients import AWS_FAILURES
from fanlog_service.deadletters.writer import DeadLetterWriter, FailedDelivery
from fanlog_service.fanout.admissions import AdmissionStore
from fanlog_service.platform import Platform
from fanlog_service.queues import run_names
from fanlog_service.queues.backlog import Backlog, Packed
from fanlog_service.queues.counters import CounterStore, Counts
from fanlog_service.queues.envelope import Delivery
from fanlog_service.queues.states import DeliveryState, DeliveryStateStore
from fanlog_service.subscriptions.events import LifecycleEvents
from fanlog_service.subscriptions.model import Subscription
from fanlog_service.topics.model import Topic


class Enqueuer:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._admissions = AdmissionStore(platform)
        self._dead_letters = DeadLetterWriter(platform)
        self._states = DeliveryStateStore(platform)
        self._counters = CounterStore(platform)
        self._events = LifecycleEvents(platform)

    def enqueue(
        self, topic: Topic, subscription: Subscription, deliveries: Sequence[Delivery], packed: Packed
    ) -> Sequence[Delivery]:
        """All the steps, for a standard topic. Return the deliveries that must be tried again."""
        left = deliveries
        try:
            left = self.permitted(topic, subscription, left)
            fitting, left = self._admit(subscription, left)
            if unsent := self.send(subscription, fitting, packed):
                return [*unsent, *left]
            self._counters.add(subscription.id, Counts(dropped=self.overflow(subscription, left)))
        except AWS_FAILURES:
            return left
        return []

    def permitted(
        self, topic: Topic, subscription: Subscription, deliveries: Sequence[Delivery]
    ) -> Sequence[Delivery]:
        """Those that may be queued. What a revocation cut off becomes a dead letter, as if it were queued."""
        by_right: dict[bool | None, list[Delivery]] = {True: [], False: [], None: []}
        for delivery in deliveries:
            by_right[subscription.entitled_to(delivery.message, topic)].append(delivery)
        owed, doubtful = by_right[True], by_right[None]
        if subscription.entitled(topic):
            # It may read these in the log, so a dead letter shows it nothing new.
            self._give_up(subscription, doubtful, "accessRevoked")
            return owed
        self._give_up(subscription, owed, "accessRevoked")
        self._counters.add(
            subscription.id, Counts(dropped=self._drop(subscription, doubtful, "accessRevoked"))
        )
        return []

    def room(self, subscription: Subscription, wanted: int) -> int:
        """How many of so many messages `maxBacklog` lets in."""
        if not (wanted and (limit := subscription.policy.max_backlog)):
            return wanted
        return min(wanted, max(0, limit - Backlog(self._platform, subscription).depth()))

    def send(
        self, subscription: Subscription, deliveries: Sequence[Delivery], packed: Packed
    ) -> list[Delivery]:
        """Return those that may not have been queued."""
        return Backlog(self._platform, subscription).try_add(deliveries, packed)

    def overflow(self, subscription: Subscription, excess: Sequence[Delivery]) -> int:
        """Give up what found no room. Return how many were dropped, which the caller must count."""
        if excess:
            # The queue may be full of copies that a crashed sender left, and that nothing has announced.
            Backlog(self._platform, subscription).wake()
        if subscription.policy.overflow == "dropNewest":
            return self._drop(subscription, excess, "overflow")
        self._give_up(subscription, excess, "overflow")
        return 0

    def report_dropped(self, subscription: Subscription, count: int, reason: str | None) -> None:
        """With a reason, it is also an event."""
        self._platform.telemetry.count("Dropped", count)
        if reason:
            self._events.emit(subscription, "subscription.dropped", reason)

    def _admit(
        self, subscription: Subscription, deliveries: Sequence[Delivery]
    ) -> tuple[Sequence[Delivery], Sequence[Delivery]]:
        """Those that fit in the backlog, and the excess."""
        if not subscription.policy.max_backlog:
            return deliveries, ()
        fits = self._admissions.admit(subscription.id, deliveries, self.room(subscription, len(deliveries)))
        return list(compress(deliveries, fits)), list(compress(deliveries, (not each for each in fits)))

    def _drop(self, subscription: Subscription, deliveries: Sequence[Delivery], reason: str) -> int:
        if deliveries:
            state = DeliveryState("dropped", self._platform.clock.now())
            self._states.save(subscription.id, {replace(d, run=run_names.DROPPED): state for d in deliveries})
            only_events = all(delivery.message.content.lifecycle for delivery in deliveries)
            self.report_dropped(subscription, len(deliveries), None if only_events else reason)
        return len(deliveries)

    def _give_up(self, subscription: Subscription, deliveries: Sequence[Delivery], reason: str) -> None:
        self._dead_letters.write(subscription, [FailedDelivery(delivery, reason) for delivery in deliveries])
