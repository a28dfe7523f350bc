"""Sends a test, or a pending endpoint's confirmation request, without waiting for the subscription's queue.

It takes one of the account's worker slots. It takes no lease, so it is outside `maxPerSecond`.
"""

from msgspec.structs import replace

from fanlog_service.clock import MINUTE
from fanlog_service.delivery.batch import BatchHandler
from fanlog_service.delivery.rules import Wait, after_confirmation
from fanlog_service.delivery.slots import WorkerSlots
from fanlog_service.delivery.transport import SendResult
from fanlog_service.platform import Platform
from fanlog_service.queues import run_names
from fanlog_service.queues.attempts import AttemptLog
from fanlog_service.queues.envelope import Delivery, DirectConfirmation, DirectTest
from fanlog_service.queues.states import DeliveryState, DeliveryStateStore
from fanlog_service.queues.waking import DIRECT_RETRY_SECONDS, Waker
from fanlog_service.subscriptions.mapping_plan import LEASE_SECONDS
from fanlog_service.subscriptions.model import Subscription
from fanlog_service.subscriptions.store import SubscriptionStore
from fanlog_service.subscriptions.transitions import awaits_confirmation

# Someone is waiting for a test's answer, so one that is this late would only surprise the endpoint.
TEST_EXPIRY_SECONDS = 10 * MINUTE
_TOO_LATE = SendResult("not sent: the service was too busy; send another test")


class DirectSender:
    def __init__(self, platform: Platform, batches: BatchHandler) -> None:
        self._clock = platform.clock
        self._batches = batches
        self._subscriptions = SubscriptionStore(platform)
        self._slots = WorkerSlots(platform)
        self._states = DeliveryStateStore(platform)
        self._attempts = AttemptLog(platform)
        self._waker = Waker(platform)

    def send(self, subscription_id: str, envelope: DirectConfirmation | DirectTest) -> None:
        subscription = self._subscriptions.get(subscription_id)
        if subscription is None:
            return
        if isinstance(envelope, DirectTest):
            self._test(subscription, envelope)
        else:
            self._request_confirmation(subscription, envelope)

    def _request_confirmation(self, subscription: Subscription, request: DirectConfirmation) -> None:
        now = self._clock.now()
        current = request.round == subscription.confirmation_round and awaits_confirmation(subscription, now)
        if not current or subscription.confirmation_sent:
            return None
        with self._slots.holding(subscription, now + LEASE_SECONDS) as found:
            if not found:
                return self._waker.retry_directly(subscription.id, request, DIRECT_RETRY_SECONDS)
            result = self._batches.request_confirmation(subscription, request.sender)
        tries = request.tries + 1
        if result and isinstance(verdict := after_confirmation(tries, result), Wait):
            self._waker.retry_directly(subscription.id, replace(request, tries=tries), verdict.seconds)
        return None

    def _test(self, subscription: Subscription, test: DirectTest) -> None:
        delivery, now = Delivery(test.message, run=run_names.TEST), self._clock.now()
        if now - test.message.published_at > TEST_EXPIRY_SECONDS:
            if self._states.lock(subscription.id, delivery):
                self._record(subscription, delivery, now, _TOO_LATE)
            return
        with self._slots.holding(subscription, now + LEASE_SECONDS) as found:
            if not found:
                self._waker.retry_directly(subscription.id, test, DIRECT_RETRY_SECONDS)
            # Lambda may run one invocation twice.
            elif self._states.lock(subscription.id, delivery):
                started = self._clock.now()
                self._record(subscription, delivery, started, self._batches.send_once(subscription, delivery))

    def _record(
        self, subscription: Subscription, delivery: Delivery, started: float, result: SendResult
    ) -> None:
        """Not in the counters or the endpoint's health: a test must not disable what it is testing."""
        now = self._clock.now()
        attempt = result.as_attempt(delivery, 1, started, now)
        state = DeliveryState("dropped" if result.error else "delivered", now, 1, (attempt,))
        self._attempts.add(subscription.id, [attempt], now, with_states=True)
        self._states.save(subscription.id, {delivery: state})
