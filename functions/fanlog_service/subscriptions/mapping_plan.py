"""The event source mapping that a push subscription should have."""

from math import ceil
from typing import NamedTuple

from fanlog_service.subscriptions.model import Subscription

# The least that a mapping's MaximumConcurrency can be.
MIN_INVOCATIONS = 2
REQUESTS_PER_INVOCATION = 50
QUIET_BATCH = 10
BUSY_BATCH = 100
BUSY_WINDOW_SECONDS = 1


class MappingPlan(NamedTuple):
    enabled: bool
    batch_size: int
    window_seconds: int
    invocations: int


def invocations(subscription: Subscription) -> int:
    return max(MIN_INVOCATIONS, ceil(subscription.policy.max_concurrency / REQUESTS_PER_INVOCATION))


def requests_at_once(subscription: Subscription) -> int:
    """One invocation's share of `maxConcurrency`. A limit of one also needs `delivery.locks`."""
    return max(1, subscription.policy.max_concurrency // invocations(subscription))


def can_be_busy(subscription: Subscription) -> bool:
    """SQS gives FIFO no large batches, and a narrow endpoint could not finish one in time."""
    return not subscription.fifo and requests_at_once(subscription) >= REQUESTS_PER_INVOCATION // 2


def mapping_plan(subscription: Subscription) -> MappingPlan:
    # A large batch needs a window, and a window can keep a quiet queue's message waiting for 20 s.
    large = subscription.health.busy and can_be_busy(subscription)
    return MappingPlan(
        enabled=not subscription.halted,
        batch_size=BUSY_BATCH if large else QUIET_BATCH,
        window_seconds=BUSY_WINDOW_SECONDS if large else 0,
        invocations=invocations(subscription),
    )
