"""Whether a push subscription should have an event source mapping, and with what settings."""

from math import ceil
from typing import NamedTuple

from msgspec.structs import replace

from fanlog_service.subscriptions.model import Subscription
from fanlog_service.topology import FANOUT, JOBS, PROVISION, PUSH

# The least that a mapping's MaximumConcurrency can be.
MIN_INVOCATIONS = 2
REQUESTS_PER_INVOCATION = 50
QUIET_BATCH = 10
BUSY_BATCH = 100
BUSY_WINDOW_SECONDS = 1

# It outlasts any invocation of `push`, on any clock.
LEASE_SECONDS = PUSH.timeout_seconds + 5
# It outlasts any sender that saw the mapping enabled, and so wakes no worker.
LEAVING_SECONDS = max(sender.timeout_seconds for sender in (FANOUT, JOBS, PROVISION)) + 30


class MappingPlan(NamedTuple):
    enabled: bool
    batch_size: int
    window_seconds: int
    invocations: int


def invocations(subscription: Subscription) -> int:
    return max(MIN_INVOCATIONS, ceil(subscription.policy.max_concurrency / REQUESTS_PER_INVOCATION))


def requests_at_once(subscription: Subscription) -> int:
    """One invocation's share of `maxConcurrency`."""
    return max(1, subscription.policy.max_concurrency // invocations(subscription))


def needs_worker(subscription: Subscription) -> bool:
    """Whether it has a limit that several invocations could not keep."""
    policy = subscription.policy
    return policy.max_concurrency < MIN_INVOCATIONS or policy.max_per_second is not None


def can_be_busy(subscription: Subscription) -> bool:
    """SQS gives FIFO no large batches, and a narrow endpoint could not finish one in time."""
    wide = requests_at_once(subscription) >= REQUESTS_PER_INVOCATION // 2
    return wide and not (subscription.fifo or needs_worker(subscription))


def mapping_plan(subscription: Subscription) -> MappingPlan | None:
    """None for one that is to have no mapping, although it may not have lost it yet."""
    if subscription.pull or subscription.mapping in ("none", "leaving"):
        return None
    # A large batch needs a window, and a window can keep a quiet queue's message waiting for 20 s.
    large = subscription.health.busy and can_be_busy(subscription)
    return MappingPlan(
        enabled=not subscription.halted,
        batch_size=BUSY_BATCH if large else QUIET_BATCH,
        window_seconds=BUSY_WINDOW_SECONDS if large else 0,
        invocations=invocations(subscription),
    )


def is_inherited(subscription: Subscription) -> bool:
    """Whether it has its mapping from a release that gave every subscription one, and kept no count."""
    return not subscription.pull and subscription.mapping == "enabled" and not subscription.mapping_since


def is_counted(subscription: Subscription) -> bool:
    """Whether it counts toward the stack's limit of mappings."""
    return not (subscription.pull or subscription.mapping == "none" or is_inherited(subscription))


def can_gain_mapping(subscription: Subscription) -> bool:
    return subscription.mapping == "none" and not (subscription.halted or needs_worker(subscription))


def wanted(subscription: Subscription, now: float) -> Subscription:
    if not can_gain_mapping(subscription):
        return subscription
    return replace(subscription, mapping="wanted", mapping_since=now)


def enabled(subscription: Subscription, now: float) -> Subscription:
    if not (subscription.mapping == "wanted" or is_inherited(subscription)):
        return subscription
    return replace(subscription, mapping="enabled", mapping_since=now)


def leaving(subscription: Subscription, now: float) -> Subscription:
    """There is no way back, so a mapping is never deleted under a subscription that counts on it."""
    if mapping_plan(subscription) is None:
        return subscription
    # Nobody has counted on one that was only wanted, so there is nothing to outwait.
    return replace(
        subscription, mapping="leaving", mapping_since=now if subscription.mapping == "enabled" else 0
    )


def asleep(subscription: Subscription) -> Subscription:
    if subscription.mapping != "leaving":
        return subscription
    return replace(subscription, mapping="none", mapping_since=0)
