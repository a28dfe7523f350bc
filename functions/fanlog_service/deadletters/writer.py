"""The one way in which a message becomes a dead letter."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from fanlog_service.aws.clients import Incomplete
from fanlog_service.aws.table import chunks
from fanlog_service.deadletters.store import DeadLetter, DeadLetterQueue, dead_letter_id
from fanlog_service.platform import Platform
from fanlog_service.queues.counters import CounterStore, Counts
from fanlog_service.queues.envelope import Delivery, DirectDeadLetters
from fanlog_service.queues.states import DeliveryState, DeliveryStateStore, is_finished
from fanlog_service.queues.waking import Waker
from fanlog_service.subscriptions.events import LifecycleEvents
from fanlog_service.subscriptions.model import Subscription

LETTERS_PER_COPY = 25


class FailedDelivery(NamedTuple):
    delivery: Delivery
    reason: str
    state: DeliveryState | None = None


class DeadLetterWriter:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._states = DeliveryStateStore(platform)
        self._counters = CounterStore(platform)
        self._waker = Waker(platform)
        self._events = LifecycleEvents(platform)

    def write(self, subscription: Subscription, failed: Sequence[FailedDelivery]) -> None:
        """The letters go first: a state that says `deadLettered` lets its message leave the queue."""
        if not failed:
            return
        now = self._platform.clock.now()
        dlq = subscription.settings.dlq
        ids = {c.delivery: dead_letter_id(subscription.id, c.delivery, subscription.fifo) for c in failed}
        states = {
            c.delivery: replace(
                c.state or DeliveryState("deadLettered", now),
                status="deadLettered",
                updated_at=now,
                next_attempt_at=None,
                letter=(dlq, ids[c.delivery]),
            )
            for c in failed
        }
        DeadLetterQueue(self._platform, subscription.account_id, dlq).add(
            DeadLetter(
                ids[delivery],
                subscription.id,
                delivery,
                reason,
                states[delivery].count,
                states[delivery].last_error,
                now,
            )
            for delivery, reason, _ in failed
        )
        if subscription.sns and subscription.sns.redrive_queue:
            # Only `push` may send to a subscriber's queue.
            for some in chunks(ids.values(), LETTERS_PER_COPY):
                if not self._waker.send_directly(subscription.id, DirectDeadLetters(dlq, tuple(some))):
                    raise Incomplete(f"the dead letters of {subscription.id} could not be passed on")
        self._states.save(subscription.id, states)
        self._counters.add(subscription.id, Counts(dead_lettered=len(states)))
        self._platform.telemetry.count("DeadLettered", len(states))
        if reasons := [c.reason for c in failed if not c.delivery.message.content.lifecycle]:
            self._events.emit(subscription, "subscription.deadLettered", reasons[0])

    def write_queued(self, subscription: Subscription, deliveries: Sequence[Delivery], reason: str) -> None:
        """Dead-letter messages taken from the subscription's queue, but none that is finished or void."""
        states = self._states.get_many(subscription.id, deliveries)
        live = [d for d in deliveries if not is_finished(subscription, d, states.get(d))]
        self.write(
            subscription, [FailedDelivery(delivery, reason, states.get(delivery)) for delivery in live]
        )
