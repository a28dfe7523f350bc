"""What a batch says about its subscription: that it is failing, gone, well again, or busy."""

from collections.abc import Callable, Sequence
from contextlib import suppress

from fanlog_service.aws.batches import report_failure
from fanlog_service.aws.clients import AWS_FAILURES
from fanlog_service.delivery.recent import RecentCounts
from fanlog_service.delivery.rules import GONE, group_of, is_declined
from fanlog_service.delivery.sender import InFlightDelivery
from fanlog_service.errors import NotFound
from fanlog_service.platform import Platform
from fanlog_service.queues.backlog import Backlog
from fanlog_service.subscriptions.events import LifecycleEvents
from fanlog_service.subscriptions.mapping_plan import QUIET_BATCH, can_be_busy
from fanlog_service.subscriptions.model import Subscription
from fanlog_service.subscriptions.store import SubscriptionStore
from fanlog_service.subscriptions.transitions import (
    Failure,
    after_confirmation_request,
    after_failure,
    after_success,
    record_oldest_message,
)
from fanlog_service.topics.model import Topic

# In ten seconds of one execution environment, which sees at most half of a subscription's traffic.
BUSY_DELIVERIES = 500
# A slow endpoint never reaches that count in small batches, nor does a large fleet's one environment.
BUSY_BACKLOG = 500
BEHIND_SECONDS = 2


class HealthTracker:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._subscriptions = SubscriptionStore(platform)
        self._events = LifecycleEvents(platform)
        self._delivered = RecentCounts()

    def observe(self, subscription: Subscription, batch: Sequence[InFlightDelivery]) -> None:
        telling = [
            (item.delivery, item.attempt)
            for item in batch
            if item.attempt and not is_declined(subscription, item.attempt.status_code)
        ]
        attempts = [attempt for _, attempt in telling]
        now = self._platform.clock.now()
        oldest = min(item.received.sent_at for item in batch)
        self.update(subscription, lambda latest: record_oldest_message(latest, oldest, now))
        if not attempts:
            return
        delivered = sum(attempt.error is None for attempt in attempts)
        gone = any(attempt.status_code == GONE for attempt in attempts)
        failures = [Failure(group_of(delivery.message), attempt.number == 1) for delivery, attempt in telling]
        fast = self._delivered.add(subscription.id, delivered, now) >= BUSY_DELIVERIES
        busy = can_be_busy(subscription) and (fast or self._is_behind(subscription, batch, now))

        def judged(latest: Subscription) -> Subscription:
            if gone or not delivered:
                return after_failure(latest, failures, now, gone=gone)
            return after_success(latest).with_health(busy=latest.health.busy or busy)

        announce = not all(item.delivery.message.content.lifecycle for item in batch)
        self.update(subscription, judged, announce=announce)

    def observe_confirmation(self, subscription: Subscription, error: str | None) -> None:
        def answered(latest: Subscription) -> Subscription:
            current = latest.needs_confirming and latest.confirmation_round == subscription.confirmation_round
            return after_confirmation_request(latest, error) if current else latest

        self.update(subscription, answered)

    def update(
        self,
        subscription: Subscription,
        change: Callable[[Subscription], Subscription],
        *,
        announce: bool = False,
    ) -> None:
        def of_same_endpoint(latest: Subscription, _: Topic) -> Subscription:
            # A late 410 from an endpoint that has been replaced must not disable its successor.
            return change(latest) if latest.endpoint == subscription.endpoint else latest

        if change(subscription) == subscription:
            return
        try:
            with suppress(NotFound):
                changed = self._subscriptions.change(subscription.id, of_same_endpoint)
                if announce and changed.status == "Disabled":
                    self._events.emit(changed, "subscription.disabled", changed.status_reason or "")
        except AWS_FAILURES:
            # The next batch will find the same again.
            report_failure(self._platform.telemetry, "health not updated", **subscription.ids)

    def _is_behind(self, subscription: Subscription, batch: Sequence[InFlightDelivery], now: float) -> bool:
        """The queue is asked only after a full batch that had to wait."""
        late = sum(now - item.received.sent_at >= BEHIND_SECONDS for item in batch)
        if subscription.health.busy or late < QUIET_BATCH:
            return False
        with suppress(*AWS_FAILURES):
            return Backlog(self._platform, subscription).waiting() >= BUSY_BACKLOG
        return False
