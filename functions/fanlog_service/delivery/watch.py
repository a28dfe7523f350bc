"""The job that monitors a push subscription while it is stopped, crowded or failing, or has a mapping.

One job per such subscription, instead of a scan, means that sleeping ones cost the sweeper nothing.
"""

from contextlib import suppress

from msgspec.structs import replace

from fanlog_service.clock import DAY, HOUR, MINUTE
from fanlog_service.deadletters.writer import DeadLetterWriter
from fanlog_service.delivery.crowding import CROWDED, share_used
from fanlog_service.delivery.hidden_groups import HiddenGroups
from fanlog_service.errors import NotFound
from fanlog_service.jobs.model import Job, Step
from fanlog_service.platform import Platform
from fanlog_service.queues.backlog import Backlog, Queued
from fanlog_service.queues.counters import CounterStore
from fanlog_service.queues.envelope import Delivery
from fanlog_service.subscriptions.health import Watch
from fanlog_service.subscriptions.mapping_plan import BUSY_BATCH, is_counted, leaving, mapping_plan
from fanlog_service.subscriptions.model import Subscription
from fanlog_service.subscriptions.store import SubscriptionStore
from fanlog_service.subscriptions.transitions import (
    BREAKER_AFTER_SECONDS,
    backlog_since,
    watch_reason,
)

# The breaker saves a large backlog's attempts. A small one is not worth making the next message wait.
BREAKER_BACKLOG = 100
PROBE_SECONDS = MINUTE
QUIET_PER_SECOND = 50
# A sixth of the rate that earns a mapping, so that one does not come and go.
IDLE_PER_SECOND = 1 / 60
MAX_UNCOUNTED_PER_SECOND = 5
ACTIVE_CHECK_SECONDS = 5 * MINUTE
# Longer than SQS's counts lag.
RECOUNT_SECONDS = 2 * MINUTE
DRAIN_AGE_SECONDS = 10 * DAY
STOPPED_CHECK_SECONDS = 6 * HOUR
RECEIVES_PER_SLICE = 20
LONGEST_RETRY_SECONDS = 11 * HOUR


class Watcher:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._subscriptions = SubscriptionStore(platform)
        self._counters = CounterStore(platform)
        self._dead_letters = DeadLetterWriter(platform)
        self._hidden_groups = HiddenGroups(platform)

    def watch(self, task: Watch, job: Job) -> Step:
        subscription = self._subscriptions.get(task.subscription_id)
        if subscription is None or subscription.health.watch != task.number:
            return Step()
        if is_counted(subscription):
            self._counters.catch_up(subscription.id)
        with suppress(NotFound):
            reason = watch_reason(subscription)
            if reason in ("stopped", "failing") and mapping_plan(subscription):
                self._give_up_mapping(subscription)
            match reason:
                case "stopped":
                    return self._check_stopped(subscription, task)
                case "crowded":
                    return self._check_crowding(subscription, task)
                case "failing":
                    return self._check_breaker(subscription, task)
                case "busy" | "active":
                    return self._check_throughput(subscription, task)
            # A message that came just before it was marked as emptied woke it too soon to undo that.
            if subscription.health.emptied and Backlog(self._platform, subscription).depth():
                self._subscriptions.change(subscription.id, lambda s, _: s.with_health(emptied=False))
        return Step()

    def _give_up_mapping(self, subscription: Subscription) -> None:
        self._subscriptions.change(subscription.id, lambda s, _: leaving(s, self._platform.clock.now()))

    def _check_stopped(self, subscription: Subscription, task: Watch) -> Step:
        if subscription.mapping != "none" or Backlog(self._platform, subscription).depth():
            return self._check_age(subscription, task, STOPPED_CHECK_SECONDS)
        self._subscriptions.change(subscription.id, lambda s, _: s.with_health(emptied=s.stopped))
        return Step(task, wait_seconds=RECOUNT_SECONDS)

    def _check_crowding(self, subscription: Subscription, task: Watch) -> Step:
        share = share_used(self._platform, subscription)
        if share < CROWDED:
            self._subscriptions.change(
                subscription.id, lambda s, _: s.with_health(crowded_since=None, others_waiting=False)
            )
            return Step()
        health = subscription.health
        if subscription.fifo and share >= 1 and not (health.others_waiting or health.down):
            return self._hidden_groups.search(subscription, task)
        return Step(task, wait_seconds=MINUTE)

    def _check_breaker(self, subscription: Subscription, task: Watch) -> Step:
        if task.draining:
            return self._check_age(subscription, task, PROBE_SECONDS)
        now, since = self._platform.clock.now(), subscription.health.failing_since
        backlog = Backlog(self._platform, subscription)
        depth = backlog.depth()
        if not (depth or subscription.health.breaker_open or subscription.health.failed_lately(now)):
            # The next failure begins another spell, which gets a job of its own.
            return Step()
        lasting = subscription.health.failing_seconds(now) >= BREAKER_AFTER_SECONDS
        # With nothing left to probe with, only new traffic can tell whether the endpoint is back.
        is_open = depth > 0 if subscription.health.breaker_open else lasting and depth >= BREAKER_BACKLOG
        is_open &= subscription.health.down
        if is_open != subscription.health.breaker_open:
            self._subscriptions.change(
                subscription.id,
                lambda s, _: s.with_health(breaker_open=is_open) if s.health.failing_since == since else s,
            )
        if not (is_open and subscription.health.breaker_open):
            return Step(task, wait_seconds=PROBE_SECONDS if is_open else BREAKER_AFTER_SECONDS)
        # The probe is made by `push`, so that an endpoint which hangs holds up no other job.
        backlog.request_probe()
        if now - task.counted_at < STOPPED_CHECK_SECONDS:
            return Step(task, wait_seconds=PROBE_SECONDS)
        return self._check_age(subscription, replace(task, counted_at=now), PROBE_SECONDS)

    def _check_throughput(self, subscription: Subscription, task: Watch) -> Step:
        now = self._platform.clock.now()
        busy, delivered = subscription.health.busy, self._counters.total(subscription).delivered
        rate = (delivered - task.delivered) / max(1, now - task.counted_at) if task.counted_at else None
        if (
            rate is not None
            and (heavy := rate > MAX_UNCOUNTED_PER_SECOND) != subscription.health.counts_at_once
        ):
            self._subscriptions.change(subscription.id, lambda s, _: s.with_health(counts_at_once=heavy))
        slow = rate is not None and rate < (QUIET_PER_SECOND if busy else IDLE_PER_SECOND)
        if not (slow and Backlog(self._platform, subscription).waiting() < BUSY_BATCH):
            wait_seconds = MINUTE if busy else ACTIVE_CHECK_SECONDS
            return Step(replace(task, delivered=delivered, counted_at=now), wait_seconds=wait_seconds)
        if busy:
            self._subscriptions.change(subscription.id, lambda latest, _: latest.with_health(busy=False))
        else:
            self._give_up_mapping(subscription)
        return Step()

    def _check_age(self, subscription: Subscription, task: Watch, wait_seconds: float) -> Step:
        """Move the whole backlog to the dead letters once any of it may be nearing SQS's 14 days.

        All of it, because SQS cannot be asked for its oldest, and a FIFO backlog must stay in one piece.
        """
        now = self._platform.clock.now()
        backlog = Backlog(self._platform, subscription)
        if not task.draining:
            unread_since = max(task.drained_at, backlog_since(subscription.health, now))
            sample = backlog.receive(10, visibility_seconds=1)
            if now - min([unread_since, *(each.received.sent_at for each in sample)]) < DRAIN_AGE_SECONDS:
                return Step(task, wait_seconds=wait_seconds)
            self._dead_letter(subscription, backlog, sample)
        for _ in range(RECEIVES_PER_SLICE):
            batch = backlog.receive(10, visibility_seconds=MINUTE)
            if not batch:
                # Until then, a message may still be out of sight, waiting for its retry.
                saw_all = now - (subscription.health.halted_at or now) >= LONGEST_RETRY_SECONDS
                drained_at = now if saw_all else task.drained_at
                return Step(replace(task, draining=False, drained_at=drained_at), wait_seconds=wait_seconds)
            self._dead_letter(subscription, backlog, batch)
        return Step(replace(task, draining=True))

    def _dead_letter(self, subscription: Subscription, backlog: Backlog, batch: list[Queued]) -> None:
        deliveries = [each.envelope for each in batch if isinstance(each.envelope, Delivery)]
        self._dead_letters.write_queued(subscription, deliveries, "expired")
        backlog.remove([each.received for each in batch])
