"""The worker, which serves a sleeping subscription's queue when it is woken.

While such a queue holds a message that is owed, a wake-up or a timer is on its way, and each ends only once
the next exists. A worker that fails is no exception: Lambda then puts its wake-up in the timer queue.
"""

from contextlib import suppress

from msgspec.structs import replace

from fanlog_service.aws.batches import report_failure
from fanlog_service.aws.clients import Incomplete
from fanlog_service.delivery.batch import BatchHandler
from fanlog_service.delivery.leases import LeaseStore
from fanlog_service.delivery.rounds import Rounds
from fanlog_service.delivery.sender import OUR_FAULT_SECONDS
from fanlog_service.delivery.slots import WorkerSlots
from fanlog_service.delivery.timers import with_timer
from fanlog_service.errors import NotFound
from fanlog_service.platform import Platform
from fanlog_service.queues.waking import Waker, WakeUp
from fanlog_service.subscriptions.mapping_plan import LEASE_SECONDS
from fanlog_service.subscriptions.model import Subscription, topic_of
from fanlog_service.subscriptions.store import SubscriptionStore
from fanlog_service.subscriptions.transitions import refilled

NO_SLOT_SECONDS = 10
LONGEST_NO_SLOT_SECONDS = 120


class Worker:
    def __init__(self, platform: Platform, batches: BatchHandler) -> None:
        self._platform = platform
        self._batches = batches
        self._subscriptions = SubscriptionStore(platform)
        self._leases = LeaseStore(platform)
        self._slots = WorkerSlots(platform)
        self._waker = Waker(platform)

    def run(self, wake_up: WakeUp) -> None:
        subscription_id, began = wake_up.subscription_id, self._platform.clock.now()
        lease = self._leases.take_or_notify(subscription_id, began + LEASE_SECONDS)
        if lease is None:
            return
        if not lease.caught_up:
            wake_up = WakeUp(subscription_id, probe=wake_up.probe)
        rounds = Rounds(self._platform, self._batches, wake_up, lease.schedule, began)
        try:
            ours = self._serve(wake_up, rounds, began + LEASE_SECONDS)
        except Exception:
            ids = {"subscription_id": subscription_id, "topic_id": topic_of(subscription_id)}
            report_failure(self._platform.telemetry, "push failed", message_ids=rounds.message_ids, **ids)
            rounds.look_again_in(OUR_FAULT_SECONDS)
            ours = True
        rounds.pacer.rest()
        schedule = with_timer(self._platform, subscription_id, rounds.schedule) if ours else rounds.schedule
        called = self._leases.release(lease, schedule or rounds.schedule)
        if (called or rounds.out_of_time or not schedule) and not self._waker.wake(WakeUp(subscription_id)):
            raise Incomplete(f"the next worker of {subscription_id} could not be woken")

    def _serve(self, wake_up: WakeUp, rounds: Rounds, expires: float) -> bool:
        """Say whether the queue is still the worker's to serve. If it becomes so again, it is woken."""
        # Read with the lease held. A mapping that has just been enabled waits for the lease to be free.
        subscription = self._subscriptions.get(wake_up.subscription_id)
        if subscription is None:
            return False
        if subscription.health.emptied:
            self._watch_again(subscription)
        if not (subscription.served_by_worker or (wake_up.probe and subscription.health.breaker_open)):
            return False
        # Until then, batches that the mapping began without the lease may still be sending.
        wait = subscription.mapping_since + LEASE_SECONDS - self._platform.clock.now()
        if subscription.mapping == "leaving" and wait > 0:
            rounds.look_again_in(wait)
            return not subscription.halted
        with self._slots.holding(subscription, expires) as found:
            if found:
                rounds.schedule = replace(rounds.schedule, deferrals=0)
                return rounds.run(subscription)
        self._platform.telemetry.count("WorkersDeferred")
        # Asking is an invocation too, so a crowd that waits must ask less and less often.
        deferrals = rounds.schedule.deferrals + wake_up.scheduled
        rounds.schedule = replace(rounds.schedule, deferrals=deferrals)
        longest = min(NO_SLOT_SECONDS << min(deferrals, 10), LONGEST_NO_SLOT_SECONDS)
        rounds.look_again_in(longest * self._platform.rng.uniform(0.2, 1))
        return not subscription.halted

    def _watch_again(self, subscription: Subscription) -> None:
        now = self._platform.clock.now()
        with suppress(NotFound):
            self._subscriptions.change(subscription.id, lambda latest, _: refilled(latest, now))
