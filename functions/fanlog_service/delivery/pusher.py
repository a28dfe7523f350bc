"""The push function: from a batch of queued messages to the reply that says which are to come again."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, cast

from fanlog_service.aws.batches import Failures, failures, report_failure
from fanlog_service.aws.queues import Received
from fanlog_service.delivery.crowding import CrowdingGuard, set_aside_cleared
from fanlog_service.delivery.health import HealthTracker
from fanlog_service.delivery.locks import DeliveryLocks
from fanlog_service.delivery.probing import ProbeChooser
from fanlog_service.delivery.recorder import OutcomeRecorder
from fanlog_service.delivery.rules import BLOCKED_SECONDS, Done, GiveUp, Verdict, Wait, after_confirmation
from fanlog_service.delivery.sender import BatchSender, InFlightDelivery
from fanlog_service.delivery.transport import ConfirmingTransport, Transport
from fanlog_service.platform import Platform
from fanlog_service.queues.backlog import Backlog, Queued, queued_ids
from fanlog_service.queues.envelope import Confirmation, Delivery, Probe, unpack
from fanlog_service.queues.states import DeliveryStateStore, is_finished
from fanlog_service.subscriptions.model import Subscription, topic_of
from fanlog_service.subscriptions.secrets import SubscriptionSecrets
from fanlog_service.subscriptions.store import SubscriptionStore
from fanlog_service.subscriptions.transitions import awaits_confirmation
from fanlog_service.topics.cache import TopicCache
from fanlog_service.topology import PUSH

# The rest of the function's time is for writing down what happened.
SENDING_SECONDS = PUSH.timeout_seconds - 10


class Pusher:
    def __init__(
        self, platform: Platform, transports: Mapping[str, Transport], close: Callable[[], Awaitable[None]]
    ) -> None:
        self._platform = platform
        self._transports = transports
        self._close = close
        self._subscriptions = SubscriptionStore(platform)
        self._topics = TopicCache(platform)
        self._states = DeliveryStateStore(platform)
        self._locks = DeliveryLocks(platform)
        self._recorder = OutcomeRecorder(platform)
        self._health = HealthTracker(platform)
        self._probes = ProbeChooser(platform)
        self._crowding = CrowdingGuard(platform, self._health)
        # One loop for the environment's life, since kept-alive connections belong to it.
        self._loop = asyncio.new_event_loop()
        self._deadline = 0.0

    def __call__(self, event: dict[str, Any]) -> Failures:
        self._deadline = self._platform.clock.now() + SENDING_SECONDS
        batches: dict[str, list[Queued]] = defaultdict(list)
        for record in event["Records"]:
            try:
                subscription_id, envelope = unpack(record["body"])
            except Exception:
                report_failure(self._platform.telemetry, "record failed", **queued_ids(record))
            else:
                batches[subscription_id].append(Queued(Received.from_event(record), envelope))
        finished: set[str] = set()
        for subscription_id, batch in batches.items():
            try:
                finished.update(done.message_id for done in self._handle(subscription_id, batch))
            except Exception:
                # Raising would bring back, and send again, what other subscriptions have just been sent.
                report_failure(
                    self._platform.telemetry,
                    "push failed",
                    subscription_id=subscription_id,
                    topic_id=topic_of(subscription_id),
                    message_ids=[each.message.id for _, each in batch if isinstance(each, Delivery)],
                )
        return failures(record for record in event["Records"] if record["messageId"] not in finished)

    def close(self) -> None:
        self._loop.run_until_complete(self._close())
        self._loop.close()

    def _handle(self, subscription_id: str, batch: Sequence[Queued]) -> list[Received]:
        """Return what may leave the queue."""
        # Read now, so that an edit applies to the backlog too.
        subscription = self._subscriptions.get(subscription_id)
        if subscription and not isinstance(batch[0].envelope, Probe):
            return self._push(subscription, batch)
        if subscription and subscription.health.breaker_open:
            self._probe(subscription)
        return [received for received, _ in batch]

    def _probe(self, subscription: Subscription) -> None:
        finished = self._push(subscription, self._probes.receive(subscription), probing=True)
        Backlog(self._platform, subscription).remove(finished)

    def _push(
        self, subscription: Subscription, batch: Sequence[Queued], probing: bool = False
    ) -> list[Received]:
        deliveries = [
            InFlightDelivery(received, envelope)
            for received, envelope in batch
            if isinstance(envelope, Delivery)
        ]
        verdicts = [
            (received, self._request_confirmation(subscription, envelope, received))
            for received, envelope in batch
            if isinstance(envelope, Confirmation)
        ]
        if deliveries:
            self._deliver(
                subscription.with_health(breaker_open=False) if probing else subscription, deliveries
            )
            self._crowding.make_room(subscription, deliveries)
            self._recorder.record(subscription, deliveries)
            self._health.observe(subscription, deliveries)
            verdicts += [(item.received, item.verdict) for item in deliveries]
        waits = [(received, verdict.seconds) for received, verdict in verdicts if isinstance(verdict, Wait)]
        if subscription.fifo:
            # It is not tried any sooner. A blocked group is looked at, in case it is filling the queue.
            waits = [(received, min(seconds, BLOCKED_SECONDS)) for received, seconds in waits]
        Backlog(self._platform, subscription).postpone(waits)
        return [received for received, verdict in verdicts if not isinstance(verdict, Wait)]

    def _deliver(self, subscription: Subscription, batch: Sequence[InFlightDelivery]) -> None:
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
        sender = BatchSender(
            self._platform, subscription, self._transports[subscription.protocol], self._deadline
        )
        with self._locks.sending(subscription) as may_send:
            if may_send:
                self._loop.run_until_complete(sender.deliver(set_aside_cleared(subscription, batch)))

    def _is_revoked(self, subscription: Subscription) -> bool:
        topic_id, account_id = subscription.topic_id, subscription.account_id
        return subscription.guest and not self._topics.if_allowed(topic_id, account_id, "subscribe")

    def _request_confirmation(
        self, subscription: Subscription, request: Confirmation, received: Received
    ) -> Verdict:
        current = request.round == subscription.confirmation_round
        if not (current and awaits_confirmation(subscription, self._platform.clock.now())):
            return Done()
        if not self._locks.lock_confirmation(subscription, received):
            return Done()
        transport = cast("ConfirmingTransport", self._transports[subscription.protocol])
        secrets = SubscriptionSecrets.open(self._platform.vault, subscription)
        result = self._loop.run_until_complete(transport.request_confirmation(subscription, secrets))
        self._health.observe_confirmation(subscription, result.error)
        return after_confirmation(received.receive_count, result)
