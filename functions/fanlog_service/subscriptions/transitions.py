"""How a subscription's state moves."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from msgspec.structs import replace

from fanlog_service.clock import DAY, HOUR, MINUTE
from fanlog_service.errors import Conflict
from fanlog_service.subscriptions.health import FAILURES_OF_A_DOWN_ENDPOINT, Health
from fanlog_service.subscriptions.mapping_plan import is_counted, mapping_plan
from fanlog_service.subscriptions.model import PendingEndpoint, Subscription

CONFIRMATION_SECONDS = 2 * DAY
RESEND_SECONDS = MINUTE
BREAKER_AFTER_SECONDS = 5 * MINUTE
DISABLE_AFTER_SECONDS = 5 * DAY
MAX_FAILED_GROUPS = 20
FIRST_CHECK_SECONDS = MINUTE
UNSUBSCRIBED = "the endpoint unsubscribed"
# A queue that is being read shows each message at least every ten hours, and its age is recorded hourly.
AGED_MEMORY_SECONDS = 12 * HOUR


class Failure(NamedTuple):
    group: str | None
    """A digest, on a FIFO topic."""
    first_attempt: bool


def awaits_confirmation(subscription: Subscription, now: float) -> bool:
    return subscription.needs_confirming and now - subscription.confirmation_asked_at < CONFIRMATION_SECONDS


def may_ask_again(subscription: Subscription, now: float) -> bool:
    """Limited, or subscribing in a loop would flood a stranger's endpoint."""
    if not subscription.needs_confirming:
        return False
    # The first repeat is free: it is how someone recovers whose receiver was not yet listening.
    first = subscription.confirmation_round <= subscription.first_confirmation_round
    return first or now - subscription.confirmation_asked_at >= RESEND_SECONDS


def in_next_round(subscription: Subscription, now: float) -> Subscription:
    """A new round sends a new confirmation request, and voids those of the last that are still to go."""
    number = subscription.confirmation_round + 1
    return replace(_unanswered(subscription), confirmation_round=number, confirmation_asked_at=now)


def with_pending_endpoint(
    subscription: Subscription, new: PendingEndpoint | None, now: float
) -> Subscription:
    subscription = replace(in_next_round(subscription, now), pending_endpoint=new)
    return replace(subscription, first_confirmation_round=subscription.confirmation_round)


def after_confirmation_request(subscription: Subscription, error: str | None) -> Subscription:
    subscription = replace(subscription, confirmation_sent=error is None, confirmation_error=error)
    if subscription.pending:
        return replace(subscription, status_reason=error and f"the confirmation request failed: {error}")
    return subscription


def after_endpoint_confirmed(subscription: Subscription) -> Subscription:
    """What was seen of the old endpoint says nothing about a new one. A pause is its owner's to end."""
    subscription = _unanswered(subscription)
    if subscription.pending_endpoint is None:
        return subscription
    moved = after_success(subscription.at_pending_endpoint())
    return with_paused(moved, False) if moved.status == "Disabled" else moved


def _unanswered(subscription: Subscription) -> Subscription:
    reason = None if subscription.pending else subscription.status_reason
    return replace(subscription, confirmation_sent=False, confirmation_error=None, status_reason=reason)


def with_paused(subscription: Subscription, paused: bool) -> Subscription:
    if subscription.pending:
        if paused:
            raise Conflict("paused: the subscription has not been confirmed yet")
        return subscription
    if paused:
        return replace(subscription, status="Paused", status_reason=None)
    # Only a success ends `failing_since`. But it takes new failures to call the endpoint down again.
    resumed = (
        subscription.with_health(breaker_open=False, failed_messages=0)
        if subscription.halted
        else subscription
    )
    return replace(resumed, status="Confirmed", status_reason=None)


def disabled(subscription: Subscription, reason: str) -> Subscription:
    return replace(subscription, status="Disabled", status_reason=reason)


def has_unsubscribed(subscription: Subscription) -> bool:
    return subscription.status == "Disabled" and subscription.status_reason == UNSUBSCRIBED


def after_success(subscription: Subscription) -> Subscription:
    crowded = subscription.health.crowded_since is not None
    return _with_spell(subscription, None).with_health(breaker_open=False, others_waiting=crowded)


def after_failure(
    subscription: Subscription, failures: Iterable[Failure], now: float, *, gone: bool
) -> Subscription:
    if subscription.stopped:
        return subscription
    if gone:
        return disabled(subscription, "the endpoint answered 410 Gone")
    if not subscription.health.failed_lately(now):
        subscription = _with_spell(subscription, now).with_health(busy=False)
    subscription = with_failures(subscription, failures)
    health = subscription.health
    # Each change is a write, so the time is kept only as closely as its readers need.
    if now - health.failed_at >= (HOUR if _is_lasting(health) else BREAKER_AFTER_SECONDS):
        subscription = subscription.with_health(failed_at=now)
    if health.down and health.failing_seconds(now) >= DISABLE_AFTER_SECONDS:
        return disabled(subscription, "every attempt failed for five days")
    return subscription


def with_failures(subscription: Subscription, failures: Iterable[Failure]) -> Subscription:
    """A retry that fails says nothing new about the endpoint, and nor does more of a failing group."""
    count, groups = subscription.health.failed_messages, list(subscription.health.failed_groups)
    for group, first_attempt in failures:
        if group not in groups:
            count += first_attempt
            groups += [group] if group else []
    return subscription.with_health(
        failed_messages=min(count, FAILURES_OF_A_DOWN_ENDPOINT),
        failed_groups=tuple(groups[:MAX_FAILED_GROUPS]),
    )


def _with_spell(subscription: Subscription, since: float | None) -> Subscription:
    return subscription.with_health(
        failing_since=since, failed_at=since or 0, failed_messages=0, failed_groups=()
    )


def _is_lasting(health: Health) -> bool:
    return (
        health.failing_since is not None and health.failed_at - health.failing_since >= BREAKER_AFTER_SECONDS
    )


def record_oldest_message(subscription: Subscription, queued_at: float, now: float) -> Subscription:
    """Remember an old message, because SQS cannot be asked for its oldest once the queue is halted."""
    known = _aged_since(subscription.health, now)
    noted = known <= queued_at + HOUR and now - subscription.health.aged_seen_at < HOUR
    if subscription.halted or now - queued_at < DAY or noted:
        return subscription
    return subscription.with_health(aged_since=min(known, queued_at), aged_seen_at=now)


def after_halt_changed(subscription: Subscription, now: float) -> Subscription:
    if subscription.halted:
        return subscription.with_health(halted_at=now)
    subscription = refilled(subscription, now)
    health = subscription.health
    if health.failed_lately(health.halted_at or now):
        # The time for which it was halted is no gap between two spells.
        subscription = subscription.with_health(failed_at=now)
    # It may be halted again before any of what piled up has been seen.
    oldest = backlog_since(health, now)
    return record_oldest_message(subscription.with_health(halted_at=None, resumed_at=now), oldest, now)


def refilled(subscription: Subscription, now: float) -> Subscription:
    emptied = subscription.health.emptied
    return subscription.with_health(emptied=False, emptied_at=now) if emptied else subscription


def backlog_since(health: Health, now: float) -> float:
    """When a halted queue's oldest message may have been queued, give or take a day and a half."""
    halted_at = health.halted_at or now
    failing_since = health.failing_since if health.failed_lately(halted_at) else None
    return max(health.emptied_at, min(_aged_since(health, halted_at), failing_since or halted_at, halted_at))


def _aged_since(health: Health, at: float) -> float:
    remembered = at - health.aged_seen_at < AGED_MEMORY_SECONDS
    return health.aged_since if health.aged_since and remembered else at


def watch_reason(
    subscription: Subscription,
) -> Literal["stopped", "crowded", "failing", "busy", "active"] | None:
    """Why a job must watch over it, if one must. A passing failure is no reason."""
    health = subscription.health
    if subscription.pull:
        return None
    if subscription.stopped:
        return None if health.emptied else "stopped"
    if health.breaker_open or (health.down and _is_lasting(health)):
        return "failing"
    if health.crowded_since:
        return "crowded"
    if health.busy:
        return "busy"
    return "active" if is_counted(subscription) and mapping_plan(subscription) else None


def seen_by_fanout(subscription: Subscription) -> tuple[object, ...]:
    """What `SubscriptionCache` is trusted for. A change to any of it must raise the topic's version."""
    s = subscription.settings
    state = (subscription.pending, subscription.start.epoch, subscription.mapping == "enabled")
    return (*state, s.filter_identity, s.policy, s.dlq, s.events_topic_id, s.sns and s.sns.redrive_queue)
