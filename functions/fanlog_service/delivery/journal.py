"""Writes down what became of a batch."""

from collections.abc import Sequence
from typing import Literal

from fanlog_service.aws.batches import report_failure
from fanlog_service.aws.clients import AWS_FAILURES
from fanlog_service.deadletters.filing import Casualty, Filer
from fanlog_service.delivery.courier import OUR_FAULT_SECONDS, Parcel
from fanlog_service.delivery.rules import GiveUp, Wait
from fanlog_service.platform import Platform
from fanlog_service.queues.attempts import AttemptLog, is_prompt
from fanlog_service.queues.counters import CounterStore, Counts
from fanlog_service.queues.states import Trail, TrailStore
from fanlog_service.subscriptions.model import Subscription

KEPT_ATTEMPTS = 20


class Journal:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._filer = Filer(platform)
        self._trails = TrailStore(platform)
        self._attempts = AttemptLog(platform)
        self._counters = CounterStore(platform)

    def record(self, subscription: Subscription, parcels: Sequence[Parcel]) -> None:
        """A parcel whose dead letter could not be filed is left to wait instead."""
        self._file(subscription, parcels)
        now = self._platform.clock.now()
        attempts = [parcel.attempt for parcel in parcels if parcel.attempt]
        failed = sum(attempt.error is not None for attempt in attempts)
        counts = Counts(delivered=len(attempts) - failed, failed=failed)
        try:
            trails = {p.delivery: _trail(p, now) for p in parcels if _needs_trail(subscription, p, now)}
            self._trails.save(subscription.id, trails)
            self._platform.both(
                lambda: self._attempts.add(subscription.id, attempts, now),
                lambda: self._counters.add(subscription.id, counts),
            )
        except AWS_FAILURES:
            # A gap in the record is better than sending the endpoint the whole batch again.
            report_failure(self._platform.telemetry)
        self._platform.telemetry.count("Delivered", counts.delivered)
        if failed:
            self._platform.telemetry.count("FailedAttempts", failed)
            last_error = next(attempt.error for attempt in reversed(attempts) if attempt.error)
            self._platform.telemetry.log.info(
                "attempts failed", subscription_id=subscription.id, failed=failed, last_error=last_error
            )

    def _file(self, subscription: Subscription, parcels: Sequence[Parcel]) -> None:
        now = self._platform.clock.now()
        casualties = [
            Casualty(parcel.delivery, parcel.verdict.reason, _trail(parcel, now))
            for parcel in parcels
            if isinstance(parcel.verdict, GiveUp)
        ]
        try:
            self._filer.file(subscription, casualties)
        except AWS_FAILURES:
            report_failure(self._platform.telemetry)
            for parcel in parcels:
                if isinstance(parcel.verdict, GiveUp):
                    parcel.verdict = Wait(OUR_FAULT_SECONDS)


def _needs_trail(subscription: Subscription, parcel: Parcel, now: float) -> bool:
    """A dead letter's trail is written as it is filed."""
    if parcel.attempt is None or isinstance(parcel.verdict, GiveUp):
        return False
    if parcel.attempt.error or parcel.trail or parcel.delivery.run or subscription.policy.at_most_once:
        return True
    return not is_prompt(parcel.delivery.message.id, now)


def _trail(parcel: Parcel, now: float) -> Trail:
    earlier = parcel.trail or Trail("retrying", now)
    made = (parcel.attempt,) if parcel.attempt else ()
    wait = parcel.verdict.seconds if isinstance(parcel.verdict, Wait) else None
    state: Literal["retrying", "delivered"] = "delivered" if made and made[0].error is None else "retrying"
    attempts = (*earlier.attempts, *made)[-KEPT_ATTEMPTS:]
    due = None if wait is None else now + wait
    return Trail(state, now, earlier.count + len(made), attempts, due, parcel.delivery.epoch)
