"""The one way in which a message becomes a dead letter."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from fanlog_service.deadletters.store import DeadLetter, DeadLetterQueue, dead_letter_id
from fanlog_service.platform import Platform
from fanlog_service.queues.counters import CounterStore, Counts
from fanlog_service.queues.envelope import Delivery
from fanlog_service.queues.states import Trail, TrailStore, is_finished
from fanlog_service.subscriptions.events import Events
from fanlog_service.subscriptions.model import Subscription


class Casualty(NamedTuple):
    delivery: Delivery
    reason: str
    trail: Trail | None = None


class Filer:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._trails = TrailStore(platform)
        self._counters = CounterStore(platform)
        self._events = Events(platform)

    def file(self, subscription: Subscription, casualties: Sequence[Casualty]) -> None:
        """The letters go first: a trail that says `deadLettered` lets its message leave the queue."""
        if not casualties:
            return
        now = self._platform.clock.now()
        trails = {
            c.delivery: replace(
                c.trail or Trail("deadLettered", now),
                state="deadLettered",
                updated_at=now,
                next_attempt_at=None,
            )
            for c in casualties
        }
        DeadLetterQueue(self._platform, subscription.account_id, subscription.dlq).add(
            DeadLetter(
                dead_letter_id(subscription.id, delivery, subscription.fifo),
                subscription.id,
                delivery,
                reason,
                trails[delivery].count,
                trails[delivery].last_error,
                now,
            )
            for delivery, reason, _ in casualties
        )
        self._trails.save(subscription.id, trails)
        self._counters.add(subscription.id, Counts(dead_lettered=len(trails)))
        self._platform.telemetry.count("DeadLettered", len(trails))
        if reasons := [c.reason for c in casualties if not c.delivery.message.content.lifecycle]:
            self._events.emit(subscription, "subscription.deadLettered", reasons[0])

    def file_queued(self, subscription: Subscription, deliveries: Sequence[Delivery], reason: str) -> None:
        """File messages taken from the subscription's queue, but none that is finished or void."""
        trails = self._trails.get_many(subscription.id, deliveries)
        live = [d for d in deliveries if not is_finished(subscription, d, trails.get(d))]
        self.file(subscription, [Casualty(delivery, reason, trails.get(delivery)) for delivery in live])
