"""Sends one subscription's batch: concurrently, but each FIFO group in order."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from fanlog_service.aws.batches import report_failure
from fanlog_service.aws.queues import Received
from fanlog_service.delivery.blocking import off_loop
from fanlog_service.delivery.pacing import Pacer
from fanlog_service.delivery.rules import (
    GONE,
    HALTED_SECONDS,
    Done,
    GiveUp,
    Verdict,
    Wait,
    after_attempt,
    after_postponement,
    before_attempt,
)
from fanlog_service.delivery.transport import Transport
from fanlog_service.platform import Platform
from fanlog_service.queues.attempts import Attempt
from fanlog_service.queues.envelope import Delivery
from fanlog_service.queues.states import DeliveryState, DeliveryStateStore
from fanlog_service.subscriptions.model import Subscription
from fanlog_service.subscriptions.secrets import SubscriptionSecrets
from fanlog_service.topology import PUSH

# The rest of the function's time is for writing down what happened.
SENDING_SECONDS = PUSH.timeout_seconds - 10
OUR_FAULT_SECONDS = 10
_UNTRIED = Wait(0)


@dataclass(slots=True)
class InFlightDelivery:
    """A queued message on its way through one invocation."""

    received: Received
    delivery: Delivery
    state: DeliveryState | None = None
    attempt: Attempt | None = None
    verdict: Verdict = _UNTRIED


class Limits(NamedTuple):
    deadline: float
    """No request is started that could still be running then."""
    at_once: int
    pacer: Pacer


class BatchSender:
    def __init__(
        self, platform: Platform, subscription: Subscription, transport: Transport, limits: Limits
    ) -> None:
        self._platform = platform
        self._subscription = subscription
        self._transport = transport
        self._last_start = limits.deadline - subscription.policy.timeout_seconds
        self._pacer = limits.pacer
        self._secrets = SubscriptionSecrets.open(platform.vault, subscription)
        self._slots = asyncio.Semaphore(limits.at_once)
        self._gone = False

    async def deliver(self, batch: Sequence[InFlightDelivery]) -> None:
        """Give each message its verdict."""
        groups: dict[object, list[InFlightDelivery]] = defaultdict(list)
        for number, item in enumerate(batch):
            delivery = item.delivery
            group = (delivery.message.content.group_id, delivery.epoch) if self._subscription.fifo else number
            groups[group].append(item)
        await asyncio.gather(*map(self._send_in_order, groups.values()))

    async def _send_in_order(self, group: list[InFlightDelivery]) -> None:
        async with self._slots:
            for position, item in enumerate(group):
                try:
                    item.verdict = await self._try(item)
                except Exception:
                    ids = {"message_id": item.delivery.message.id, **self._subscription.ids}
                    report_failure(self._platform.telemetry, "message not sent", **ids)
                    item.verdict = Wait(OUR_FAULT_SECONDS)
                if not isinstance(item.verdict, Done):
                    # Even a dead letter holds its group until it has been written.
                    for follower in group[position + 1 :]:
                        follower.verdict = Wait(0) if isinstance(item.verdict, GiveUp) else item.verdict
                    return

    async def _try(self, item: InFlightDelivery) -> Verdict:
        subscription, delivery, clock = self._subscription, item.delivery, self._platform.clock
        now = clock.now()
        verdict = before_attempt(subscription, delivery, item.state, now - item.received.sent_at, now)
        if verdict is not None:
            return verdict
        async with self._pacer.turn(subscription.policy) as start:
            if self._gone or start > self._last_start:
                return Wait(HALTED_SECONDS if self._gone else 0)
            if subscription.policy.at_most_once and (refusal := await self._lock(item)):
                return refusal
            await self._pacer.start(subscription.policy)
        number = (item.state.count if item.state else 0) + 1
        started = clock.now()
        result = await self._transport.send(subscription, self._secrets, delivery, number)
        age = max(0, now - item.received.sent_at)
        if result.postponed or age < result.patience_seconds:
            if subscription.policy.at_most_once:
                states = DeliveryStateStore(self._platform)
                await off_loop(self._platform, lambda: states.unlock(subscription.id, delivery))
            return after_postponement(result, age, self._platform.rng)
        item.attempt = result.as_attempt(delivery, number, started, clock.now())
        self._gone |= result.status_code == GONE and not result.final
        return after_attempt(subscription.policy, number, result, self._platform.rng)

    async def _lock(self, item: InFlightDelivery) -> Verdict | None:
        if item.state:
            # It was tried under an earlier policy.
            return GiveUp("atMostOnce")
        states = DeliveryStateStore(self._platform)
        if not await off_loop(
            self._platform, lambda: states.lock_letter(self._subscription.id, item.delivery)
        ):
            return Done()
        locked = await off_loop(self._platform, lambda: states.lock(self._subscription.id, item.delivery))
        # The next receive reads the state that the holder left and follows that.
        return None if locked else Wait(1)
