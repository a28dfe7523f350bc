"""What becomes of a queued message, decided before an attempt and after it."""

from math import ceil
from random import Random

from msgspec import Struct

from fanlog_service.clock import DAY, HOUR, MINUTE
from fanlog_service.delivery.transport import SendResult
from fanlog_service.ids import digest
from fanlog_service.messages.model import Message
from fanlog_service.queues.envelope import Delivery
from fanlog_service.queues.states import DeliveryState, is_finished
from fanlog_service.subscriptions.model import Subscription
from fanlog_service.subscriptions.policy import DeliveryPolicy
from fanlog_service.topology import PUSH

# SQS silently drops a message at 14 days, and the longest wait between two receives is ten hours.
MAX_AGE_SECONDS = 12 * DAY
MAX_RETRY_AFTER_SECONDS = HOUR
HALTED_SECONDS = 5
# Slow enough that a blocked message reaches its age limit before SQS's limit of 1,000 receives.
BLOCKED_SECONDS = 30 * MINUTE
CONFIRMATION_DELAYS = (5, 30, 300, 1800)
GONE = 410


class Done(Struct, frozen=True):
    pass


class Wait(Struct, frozen=True):
    seconds: int


class GiveUp(Struct, frozen=True):
    reason: str


Verdict = Done | Wait | GiveUp


def group_of(message: Message) -> str | None:
    """A short name for its FIFO group."""
    group_id = message.content.group_id
    return digest(group_id, digits=12) if group_id else None


def before_attempt(
    subscription: Subscription, delivery: Delivery, state: DeliveryState | None, age: float, now: float
) -> Verdict | None:
    """None means that it is to be sent."""
    if is_finished(subscription, delivery, state):
        return Done()
    if age >= MAX_AGE_SECONDS:
        return GiveUp("expired")
    if subscription.halted or subscription.pending:
        return Wait(HALTED_SECONDS)
    if state and state.status == "sending":
        # Either another invocation is sending it now, or one died and it may have gone out.
        left = state.updated_at + PUSH.timeout_seconds - now
        return Wait(ceil(left)) if left > 0 else GiveUp("outcomeUnknown")
    if state and state.next_attempt_at and state.next_attempt_at - now > 1:
        return Wait(ceil(state.next_attempt_at - now))
    return None


def after_attempt(policy: DeliveryPolicy, number: int, result: SendResult, rng: Random) -> Verdict:
    if result.error is None:
        return Done()
    if result.final:
        return GiveUp("undeliverable")
    if policy.at_most_once:
        return GiveUp("atMostOnce")
    if result.status_code == GONE:
        # The subscription is about to be disabled, and the message waits with the rest of its backlog.
        return Wait(HALTED_SECONDS)
    delays = policy.retry_delays_seconds
    if number <= len(delays):
        delay = delays[number - 1]
    elif policy.on_exhausted == "block":
        last = max(delays[-1:], default=0) or 1
        delay = max(last, min(last << min(number - len(delays) - 1, 11), BLOCKED_SECONDS))
    else:
        return GiveUp("retriesExhausted")
    # Jitter only downward: the longest delay must stay under SQS's 12-hour visibility limit.
    return Wait(ceil(max(delay * rng.uniform(0.8, 1), min(result.retry_after, MAX_RETRY_AFTER_SECONDS))))


def is_declined(subscription: Subscription, status_code: int | None) -> bool:
    """To SNS, such an answer is the endpoint's last word on one message, and says nothing of its health."""
    return bool(subscription.sns and status_code and 300 <= status_code < 500 and status_code != 429)


def after_postponement(result: SendResult, age: float, rng: Random) -> Wait:
    """An older message waits longer, or it would use up SQS's 1,000 receives."""
    return Wait(ceil(max(result.retry_after, min(age / 10, BLOCKED_SECONDS) * rng.uniform(0.8, 1))))


def after_confirmation(receive_count: int, result: SendResult) -> Verdict:
    if result.error is None or result.final or receive_count > len(CONFIRMATION_DELAYS):
        return Done()
    return Wait(CONFIRMATION_DELAYS[receive_count - 1])
