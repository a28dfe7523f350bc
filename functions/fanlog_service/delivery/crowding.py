"""Keeps failing messages from filling a queue, and so from stopping the good ones.

SQS stops delivering when 120,000 messages are in flight, and a waiting retry is in flight. A FIFO queue also
looks only that far for a group that is not blocked. Near those limits, failing messages become dead letters.

That happens only once there is a sign of good messages. When the endpoint is down for all, nothing is held
up that could be delivered, and the backlog is better left to wait in order.
"""

from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace

from fanlog_service.aws.clients import AWS_FAILURES
from fanlog_service.clock import MINUTE
from fanlog_service.delivery.health import HealthTracker
from fanlog_service.delivery.rules import HALTED_SECONDS, Done, GiveUp, Wait, group_of
from fanlog_service.delivery.sender import InFlightDelivery
from fanlog_service.platform import Platform
from fanlog_service.queues.backlog import Backlog
from fanlog_service.queues.states import is_finished
from fanlog_service.subscriptions.model import Subscription
from fanlog_service.subscriptions.transitions import Failure, with_failures

# Shares of SQS's limit. The rest is room for requests under way, and for counts that lag.
CROWDED = 2 / 3
FULL = 5 / 6
# A failure that has not passed by then is taken to be the message's own.
STUCK_SECONDS = 15 * MINUTE
RECHECK_SECONDS = 2 * MINUTE
MAX_CLEARED_GROUPS = 20

_QUEUE_FULL = GiveUp("queueFull")


def share_used(platform: Platform, subscription: Subscription) -> float:
    """How near the queue is to SQS's limit, from 0 to 1 and beyond."""
    backlog = Backlog(platform, subscription)
    return (
        backlog.depth() if subscription.fifo else backlog.in_flight()
    ) / platform.settings.sqs_message_limit


def set_aside_cleared(
    subscription: Subscription, batch: Sequence[InFlightDelivery]
) -> list[InFlightDelivery]:
    """Give up the backlog of each group that is being cleared, and return what is still to be sent."""
    cleared, held, rest = subscription.health.cleared_groups, set(), []
    for item in batch:
        group = group_of(item.delivery.message) if cleared else None
        if group and item.received.sent_at <= cleared.get(group, 0):
            item.verdict = Done() if is_finished(subscription, item.delivery, item.state) else _QUEUE_FULL
            held.add(group)
        elif group not in held:
            rest.append(item)
    return rest


class CrowdingGuard:
    def __init__(self, platform: Platform, health: HealthTracker) -> None:
        self._platform = platform
        self._health = health

    def retry_stuck_now(self, subscription: Subscription, batch: Sequence[InFlightDelivery]) -> None:
        """A blocked group may only be waiting out an outage that has ended, so it gets one more attempt."""
        if subscription.fifo and subscription.health.others_waiting:
            now = self._platform.clock.now()
            for item in batch:
                if item.state and _is_stuck(item, now):
                    item.state = replace(item.state, next_attempt_at=None)

    def make_room(self, subscription: Subscription, batch: Sequence[InFlightDelivery]) -> None:
        """It may change the verdicts. The queue is asked only when the batch has a failing message."""
        if subscription.halted:
            return
        # Without the count, they wait as usual.
        with suppress(*AWS_FAILURES):
            if subscription.fifo:
                self._clear_blocked_groups(subscription, batch)
            else:
                self._end_retries(subscription, batch)

    def _end_retries(self, subscription: Subscription, batch: Sequence[InFlightDelivery]) -> None:
        waits = [(i, i.verdict.seconds) for i in batch if i.attempt and isinstance(i.verdict, Wait)]
        if not waits:
            return
        share = self._measure(subscription)
        if share >= CROWDED and _others_are_waiting(subscription, batch):
            for item, seconds in waits:
                # Long waits go first, so that a passing failure still gets its quick retries.
                if seconds > STUCK_SECONDS or share >= FULL:
                    item.verdict = _QUEUE_FULL

    def _clear_blocked_groups(self, subscription: Subscription, batch: Sequence[InFlightDelivery]) -> None:
        now = self._platform.clock.now()
        heads = {g: item for item in batch if _is_stuck(item, now) and (g := group_of(item.delivery.message))}
        if not heads or self._measure(subscription) < CROWDED:
            return
        failures = [Failure(group, first_attempt=False) for group in heads]
        self._health.update(subscription, lambda latest: with_failures(latest, failures))
        refused = [group for group, head in heads.items() if head.attempt]
        if refused and subscription.health.others_waiting:
            self._health.update(subscription, lambda latest: _with_cleared(latest, refused, now))
            longest_wait = HALTED_SECONDS
        elif subscription.health.crowded_since:
            return
        else:
            longest_wait = RECHECK_SECONDS
        for item in batch:
            if group_of(item.delivery.message) in heads and isinstance(item.verdict, Wait):
                item.verdict = Wait(min(item.verdict.seconds, longest_wait))

    def _measure(self, subscription: Subscription) -> float:
        """The subscription's `Watch` job notices when the crowding ends."""
        share, now = share_used(self._platform, subscription), self._platform.clock.now()
        if share >= CROWDED:
            self._health.update(
                subscription, lambda s: s.with_health(crowded_since=s.health.crowded_since or now)
            )
        return share


def _others_are_waiting(subscription: Subscription, batch: Sequence[InFlightDelivery]) -> bool:
    return subscription.health.others_waiting or any(i.attempt and not i.attempt.error for i in batch)


def _is_stuck(item: InFlightDelivery, now: float) -> bool:
    attempts = item.state.attempts if item.state and isinstance(item.verdict, Wait) else ()
    return bool(attempts) and now - attempts[0].at >= STUCK_SECONDS


def _with_cleared(subscription: Subscription, groups: Sequence[str], now: float) -> Subscription:
    cleared = subscription.health.cleared_groups | dict.fromkeys(groups, now)
    latest = sorted(cleared.items(), key=lambda entry: entry[1])[-MAX_CLEARED_GROUPS:]
    return subscription.with_health(cleared_groups=dict(latest))
