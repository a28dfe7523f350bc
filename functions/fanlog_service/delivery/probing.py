"""Choosing what to send while a subscription's breaker is open.

The endpoint may be refusing only the messages that it has been sent so far. So a probe prefers messages that
have never been tried, and looks past the others to find them.
"""

from collections.abc import Iterator

from fanlog_service.delivery.rules import BLOCKED_SECONDS, group_of
from fanlog_service.platform import Platform
from fanlog_service.queues.backlog import Backlog, Queued
from fanlog_service.queues.envelope import Delivery
from fanlog_service.queues.states import DeliveryStateStore
from fanlog_service.subscriptions.model import Subscription
from fanlog_service.topology import PUSH

MAX_UNTRIED_BYTES = 5 * 1024 * 1024
MAX_RECEIVES = 100
SEARCH_SECONDS = 10
# What was looked past is hidden for longer each time, so that it stays far from SQS's limit of receives.
HIDDEN_SECONDS_PER_RECEIVE = 30


class ProbeChooser:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._states = DeliveryStateStore(platform)
        self.waits = {PUSH.timeout_seconds}
        """For how many seconds it has hidden the messages that it did not choose."""

    def receive(self, subscription: Subscription, wanted: int) -> list[Queued]:
        """The untried messages that it finds, up to about so many, or else one that has failed before."""
        backlog, policy = Backlog(self._platform, subscription), subscription.policy
        if policy.at_most_once or not policy.retry_delays_seconds:
            # A failed probe would be a message's only attempt.
            return backlog.receive(1, PUSH.timeout_seconds)
        untried: list[Queued] = []
        spare: list[Queued] = []
        for batch in self._batches(backlog):
            fresh, tried = self._split(subscription, batch)
            untried += fresh
            if spare:
                backlog.postpone([(each.received, _hidden_seconds(each)) for each in tried])
                self.waits.update(map(_hidden_seconds, tried))
            else:
                # These come back within a minute, so that the next probe has something to send.
                spare = tried
            size = sum(len(each.received.body) for each in untried)
            if len(untried) >= wanted or size >= MAX_UNTRIED_BYTES:
                break
        return untried or spare[:1]

    def _batches(self, backlog: Backlog) -> Iterator[list[Queued]]:
        clock = self._platform.clock
        stop_at = clock.now() + SEARCH_SECONDS
        for _ in range(MAX_RECEIVES):
            if clock.now() >= stop_at or not (batch := backlog.receive(10, PUSH.timeout_seconds)):
                return
            yield batch

    def _split(self, subscription: Subscription, batch: list[Queued]) -> tuple[list[Queued], list[Queued]]:
        """The untried, and the rest. What follows a tried message in its FIFO group goes with that."""
        deliveries = [each.envelope for each in batch if isinstance(each.envelope, Delivery)]
        states = self._states.get_many(subscription.id, deliveries)
        untried, tried, blocked = [], [], set()
        for each in batch:
            group = group_of(each.envelope.message) if isinstance(each.envelope, Delivery) else None
            if each.envelope in states or (group and group in blocked):
                tried.append(each)
                blocked.add(group)
            else:
                untried.append(each)
        return untried, tried


def _hidden_seconds(queued: Queued) -> int:
    return min(BLOCKED_SECONDS, HIDDEN_SECONDS_PER_RECEIVE * queued.received.receive_count)
