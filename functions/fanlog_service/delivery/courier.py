"""Sends one subscription's batch: concurrently, but each FIFO group in order."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from fanlog_service.aws.batches import report_failure
from fanlog_service.aws.queues import Received
from fanlog_service.delivery.rules import (
    GONE,
    HALTED_SECONDS,
    Done,
    GiveUp,
    Verdict,
    Wait,
    after_attempt,
    before_attempt,
)
from fanlog_service.delivery.transport import Transport
from fanlog_service.delivery.waiting import off_loop
from fanlog_service.platform import Platform
from fanlog_service.queues.attempts import Attempt
from fanlog_service.queues.envelope import Delivery
from fanlog_service.queues.states import Trail, TrailStore
from fanlog_service.subscriptions.mapping_plan import requests_at_once
from fanlog_service.subscriptions.model import Subscription
from fanlog_service.subscriptions.secrets import Secrets

OUR_FAULT_SECONDS = 10
_UNTRIED = Wait(0)


@dataclass(slots=True)
class Parcel:
    """A queued message on its way through one invocation."""

    received: Received
    delivery: Delivery
    trail: Trail | None = None
    attempt: Attempt | None = None
    verdict: Verdict = _UNTRIED


class Courier:
    def __init__(
        self, platform: Platform, subscription: Subscription, transport: Transport, deadline: float
    ) -> None:
        """No request is started that could still be running at `deadline`."""
        self._platform = platform
        self._subscription = subscription
        self._transport = transport
        self._last_start = deadline - subscription.policy.timeout_seconds
        self._secrets = Secrets.open(platform.vault, subscription)
        self._slots = asyncio.Semaphore(requests_at_once(subscription))
        self._gone = False

    async def deliver(self, parcels: Sequence[Parcel]) -> None:
        """Give each parcel its verdict."""
        lanes: dict[object, list[Parcel]] = defaultdict(list)
        for number, parcel in enumerate(parcels):
            delivery = parcel.delivery
            lane = (delivery.message.content.group_id, delivery.epoch) if self._subscription.fifo else number
            lanes[lane].append(parcel)
        await asyncio.gather(*map(self._run_lane, lanes.values()))

    async def _run_lane(self, lane: list[Parcel]) -> None:
        async with self._slots:
            for position, parcel in enumerate(lane):
                try:
                    parcel.verdict = await self._try(parcel)
                except Exception:
                    report_failure(self._platform.telemetry)
                    parcel.verdict = Wait(OUR_FAULT_SECONDS)
                if not isinstance(parcel.verdict, Done):
                    # Even a dead letter holds its group until it has been filed.
                    for follower in lane[position + 1 :]:
                        follower.verdict = Wait(0) if isinstance(parcel.verdict, GiveUp) else parcel.verdict
                    return

    async def _try(self, parcel: Parcel) -> Verdict:
        subscription, delivery, clock = self._subscription, parcel.delivery, self._platform.clock
        now = clock.now()
        verdict = before_attempt(subscription, delivery, parcel.trail, now - parcel.received.sent_at, now)
        if verdict is not None:
            return verdict
        if self._gone or now > self._last_start:
            return Wait(HALTED_SECONDS if self._gone else 0)
        if subscription.policy.at_most_once and (refusal := await self._claim(parcel)):
            return refusal
        number = (parcel.trail.count if parcel.trail else 0) + 1
        started = clock.now()
        outcome = await self._transport.send(subscription, self._secrets, delivery, number)
        duration_ms = round((clock.now() - started) * 1000)
        parcel.attempt = Attempt(
            delivery.message.id,
            number,
            # Whole milliseconds compress, which saves a large batch's log item a write unit.
            round(started, 3),
            duration_ms,
            outcome.status_code,
            outcome.error,
            outcome.response,
        )
        self._gone |= outcome.status_code == GONE
        return after_attempt(subscription.policy, number, outcome, self._platform.rng)

    async def _claim(self, parcel: Parcel) -> Verdict | None:
        if parcel.trail:
            # It was tried under an earlier policy.
            return GiveUp("atMostOnce")
        trails = TrailStore(self._platform)
        claimed = await off_loop(self._platform, lambda: trails.claim(self._subscription.id, parcel.delivery))
        # The next receive reads the other claim's trail and follows that.
        return None if claimed else Wait(1)
