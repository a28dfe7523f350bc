"""Writes down what became of a batch."""

from collections.abc import Sequence
from typing import Literal

from msgspec.structs import replace

from fanlog_service.aws.batches import report_failure
from fanlog_service.aws.clients import AWS_FAILURES
from fanlog_service.clock import MINUTE
from fanlog_service.deadletters.writer import DeadLetterWriter, FailedDelivery
from fanlog_service.delivery.recent import RecentCounts
from fanlog_service.delivery.rules import GiveUp, Wait
from fanlog_service.delivery.sender import OUR_FAULT_SECONDS, InFlightDelivery
from fanlog_service.platform import Platform
from fanlog_service.queues.attempts import AttemptLog, is_prompt
from fanlog_service.queues.counters import CounterStore, Counts
from fanlog_service.queues.states import DeliveryState, DeliveryStateStore
from fanlog_service.subscriptions.mapping_plan import is_counted
from fanlog_service.subscriptions.model import Subscription

KEPT_ATTEMPTS = 20
# In one environment's window. Readers of the counters must add up what is left uncounted, so it is little.
MAX_UNCOUNTED = 20


class OutcomeRecorder:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._dead_letters = DeadLetterWriter(platform)
        self._states = DeliveryStateStore(platform)
        self._attempts = AttemptLog(platform)
        self._counters = CounterStore(platform)
        self._recent = RecentCounts()

    def record(self, subscription: Subscription, batch: Sequence[InFlightDelivery]) -> None:
        """A message whose dead letter could not be written is left to wait instead."""
        self._dead_letter(subscription, batch)
        now = self._platform.clock.now()
        attempts = [item.attempt for item in batch if item.attempt]
        failed = sum(attempt.error is not None for attempt in attempts)
        counts = Counts(delivered=len(attempts) - failed, failed=failed)
        try:
            states = {i.delivery: _state(i, now) for i in batch if _needs_state(subscription, i, now)}
            self._states.save(subscription.id, states)
            with_states = bool(states) or any(isinstance(item.verdict, GiveUp) for item in batch)
            if self._can_count_later(subscription, counts, now):
                self._attempts.add(subscription.id, attempts, now, counted=False, with_states=with_states)
            else:
                self._platform.both(
                    lambda: self._attempts.add(subscription.id, attempts, now, with_states=with_states),
                    lambda: self._counters.add(subscription.id, counts),
                )
        except AWS_FAILURES:
            # A gap in the record is better than sending the endpoint the whole batch again.
            self._report("attempts not recorded", subscription, [attempt.message_id for attempt in attempts])
        self._platform.telemetry.count("Delivered", counts.delivered)
        if failed:
            self._platform.telemetry.count("FailedAttempts", failed)
            last_error = next(attempt.error for attempt in reversed(attempts) if attempt.error)
            self._platform.telemetry.log.info(
                "attempts failed", subscription_id=subscription.id, failed=failed, last_error=last_error
            )

    def _can_count_later(self, subscription: Subscription, counts: Counts, now: float) -> bool:
        watched = subscription.mapping == "enabled" and is_counted(subscription)
        if not watched or counts.failed or subscription.health.busy or subscription.health.counts_at_once:
            return False
        return self._recent.add(subscription.id, counts.delivered, now) <= MAX_UNCOUNTED

    def _dead_letter(self, subscription: Subscription, batch: Sequence[InFlightDelivery]) -> None:
        now = self._platform.clock.now()
        failed = [
            FailedDelivery(item.delivery, item.verdict.reason, _state(item, now))
            for item in batch
            if isinstance(item.verdict, GiveUp)
        ]
        try:
            self._dead_letters.write(subscription, failed)
        except AWS_FAILURES:
            self._report("dead letters not written", subscription, [f.delivery.message.id for f in failed])
            for item in batch:
                if isinstance(item.verdict, GiveUp):
                    item.verdict = Wait(OUR_FAULT_SECONDS)

    def _report(self, message: str, subscription: Subscription, message_ids: list[str]) -> None:
        report_failure(self._platform.telemetry, message, message_ids=message_ids, **subscription.ids)


def _needs_state(subscription: Subscription, item: InFlightDelivery, now: float) -> bool:
    """A dead letter's state is written with the letter."""
    if item.attempt is None or isinstance(item.verdict, GiveUp):
        return False
    if item.attempt.error or item.state or item.delivery.run or subscription.policy.at_most_once:
        return True
    return not is_prompt(item.delivery.message.id, now)


def _state(item: InFlightDelivery, now: float) -> DeliveryState:
    earlier = item.state or DeliveryState("retrying", now)
    made = (item.attempt,) if item.attempt else ()
    wait = item.verdict.seconds if isinstance(item.verdict, Wait) else None
    status: Literal["retrying", "delivered"] = "delivered" if made and made[0].error is None else "retrying"
    attempts = (*earlier.attempts, *made)[-KEPT_ATTEMPTS:]
    due = None if wait is None else now + wait
    state = DeliveryState(status, now, earlier.count + len(made), attempts, due, item.delivery.epoch)
    return replace(state, receipt_handle=item.received.receipt_handle) if (wait or 0) > MINUTE else state
