"""One batch of one subscription, whether its mapping brought it or its worker received it."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import NamedTuple, cast

from fanlog_service.aws.queues import Received
from fanlog_service.delivery.crowding import CrowdingGuard, set_aside_cleared
from fanlog_service.delivery.health import HealthTracker
from fanlog_service.delivery.locks import ConfirmationLocks
from fanlog_service.delivery.pacing import Pacer
from fanlog_service.delivery.recorder import OutcomeRecorder
from fanlog_service.delivery.rules import BLOCKED_SECONDS, Done, GiveUp, Verdict, Wait, after_confirmation
from fanlog_service.delivery.sender import BatchSender, InFlightDelivery, Limits
from fanlog_service.delivery.transport import ConfirmingTransport, SendResult, Transport
from fanlog_service.ids import digest
from fanlog_service.jobs.store import JobStore
from fanlog_service.platform import Platform
from fanlog_service.queues.backlog import Backlog, Queued
from fanlog_service.queues.envelope import Confirmation, Delivery
from fanlog_service.queues.states import DeliveryStateStore, is_finished
from fanlog_service.subscriptions.model import ConfirmByReply, Subscription
from fanlog_service.subscriptions.secrets import SubscriptionSecrets
from fanlog_service.subscriptions.transitions import awaits_confirmation
from fanlog_service.topics.cache import TopicCache


class Handled(NamedTuple):
    finished: list[Received]
    """What may leave the queue."""
    waits: list[int]
    """For how many seconds each of the others was postponed."""
    delivered: int


class BatchHandler:
    def __init__(
        self, platform: Platform, transports: Mapping[str, Transport], close: Callable[[], Awaitable[None]]
    ) -> None:
        self._platform = platform
        self._transports = transports
        self._close = close
        self._topics = TopicCache(platform)
        self._states = DeliveryStateStore(platform)
        self._locks = ConfirmationLocks(platform)
        self._jobs = JobStore(platform)
        self._recorder = OutcomeRecorder(platform)
        self._health = HealthTracker(platform)
        self._crowding = CrowdingGuard(platform, self._health)
        # One loop for the environment's life, since kept-alive connections belong to it.
        self.loop = asyncio.new_event_loop()

    def close(self) -> None:
        self.loop.run_until_complete(self._close())
        self.loop.close()

    def handle(
        self, subscription: Subscription, batch: Sequence[Queued], limits: Limits, probing: bool = False
    ) -> Handled:
        deliveries = [
            InFlightDelivery(received, envelope)
            for received, envelope in batch
            if isinstance(envelope, Delivery)
        ]
        verdicts = [
            (received, self._request_confirmation(subscription, envelope, received, limits))
            for received, envelope in batch
            if isinstance(envelope, Confirmation)
        ]
        if deliveries:
            sending = subscription.with_health(breaker_open=False) if probing else subscription
            self._deliver(sending, deliveries, limits)
            self._crowding.make_room(subscription, deliveries)
            self._recorder.record(subscription, deliveries)
            self._health.observe(subscription, deliveries)
            verdicts += [(item.received, item.verdict) for item in deliveries]
        waits = [(received, verdict.seconds) for received, verdict in verdicts if isinstance(verdict, Wait)]
        if subscription.fifo:
            # It is not tried any sooner. A blocked group is looked at, in case it is filling the queue.
            waits = [(received, min(seconds, BLOCKED_SECONDS)) for received, seconds in waits]
        Backlog(self._platform, subscription).postpone(waits)
        return Handled(
            finished=[received for received, verdict in verdicts if not isinstance(verdict, Wait)],
            waits=[seconds for _, seconds in waits],
            delivered=sum(bool(item.attempt and not item.attempt.error) for item in deliveries),
        )

    def request_confirmation(
        self, subscription: Subscription, request_id: str, pacer: Pacer | None = None
    ) -> SendResult | None:
        """Ask the endpoint that has yet to confirm. None if another request has this round."""
        if not self._locks.lock(subscription, request_id):
            return None
        asked = subscription.at_pending_endpoint()
        secrets = SubscriptionSecrets.open(self._platform.vault, subscription).at_pending_endpoint()
        transport = cast("ConfirmingTransport", self._transports[asked.protocol])
        if pacer:
            self.loop.run_until_complete(pacer.start(subscription.policy))
        result = self.loop.run_until_complete(transport.request_confirmation(asked, secrets))
        if result.error is None and subscription.settings.confirm_by == "reply":
            # Confirming reads the log and seals secrets, which this function may not do.
            task = ConfirmByReply(subscription.id, subscription.confirmation_round)
            self._jobs.start(task, job_id=f"job_{digest(task)}")
        self._health.observe_confirmation(subscription, result.error)
        return result

    def send_once(self, subscription: Subscription, delivery: Delivery) -> SendResult:
        """One attempt, of which nothing is recorded."""
        secrets = SubscriptionSecrets.open(self._platform.vault, subscription)
        transport = self._transports[subscription.protocol]
        return self.loop.run_until_complete(transport.send(subscription, secrets, delivery, 1))

    def _deliver(self, subscription: Subscription, batch: Sequence[InFlightDelivery], limits: Limits) -> None:
        # A message that is received for the first time has no past to read.
        repeats = [item for item in batch if item.received.receive_count > 1]
        states = self._states.get_many(subscription.id, [item.delivery for item in repeats])
        for item in repeats:
            item.state = states.get(item.delivery)
        if self._is_revoked(subscription):
            for item in batch:
                finished = is_finished(subscription, item.delivery, item.state)
                item.verdict = Done() if finished else GiveUp("accessRevoked")
            return
        self._crowding.retry_stuck_now(subscription, batch)
        sender = BatchSender(self._platform, subscription, self._transports[subscription.protocol], limits)
        self.loop.run_until_complete(sender.deliver(set_aside_cleared(subscription, batch)))

    def _is_revoked(self, subscription: Subscription) -> bool:
        topic_id, account_id = subscription.topic_id, subscription.account_id
        return subscription.guest and not self._topics.if_allowed(topic_id, account_id, "subscribe")

    def _request_confirmation(
        self, subscription: Subscription, request: Confirmation, received: Received, limits: Limits
    ) -> Verdict:
        current = request.round == subscription.confirmation_round
        if not (current and awaits_confirmation(subscription, self._platform.clock.now())):
            return Done()
        result = self.request_confirmation(subscription, received.message_id, limits.pacer)
        return after_confirmation(received.receive_count, result) if result else Done()
