"""What a worker does while it holds the lease: receive, send and delete, until the queue seems empty."""

from collections.abc import Iterable
from contextlib import suppress
from math import ceil

from msgspec.structs import replace

from fanlog_service.aws.clients import AWS_FAILURES
from fanlog_service.aws.queues import MAX_BATCH_ENTRIES
from fanlog_service.delivery.batch import BatchHandler
from fanlog_service.delivery.pacing import Pacer, interval
from fanlog_service.delivery.probing import ProbeChooser
from fanlog_service.delivery.schedule import Schedule
from fanlog_service.delivery.sender import SENDING_SECONDS, Limits
from fanlog_service.errors import NotFound
from fanlog_service.platform import Platform
from fanlog_service.queues.backlog import Backlog, Queued
from fanlog_service.queues.envelope import Delivery
from fanlog_service.queues.waking import WakeUp
from fanlog_service.subscriptions.mapping_plan import BUSY_BATCH, LEASE_SECONDS, can_gain_mapping
from fanlog_service.subscriptions.model import Subscription
from fanlog_service.subscriptions.policy import DeliveryPolicy
from fanlog_service.subscriptions.store import SubscriptionStore

# A round ends with its slowest reply, so a paced one must be long beside that to keep up its rate.
PACED_ROUND_SECONDS = 5
# A round's attempts must fit in one item.
MAX_ROUND = 300
MAX_ROUND_BYTES = 3 * 1024 * 1024
RECEIVING_SECONDS = 3


def round_size(policy: DeliveryPolicy) -> int:
    """No more than can be started soon, since a message that is put back has used up a receive."""
    if not policy.max_per_second:
        return max(MAX_BATCH_ENTRIES, min(policy.max_concurrency, BUSY_BATCH))
    paced = policy.max_per_second * PACED_ROUND_SECONDS
    return min(paced, policy.max_concurrency * MAX_BATCH_ENTRIES, MAX_ROUND)


class Rounds:
    def __init__(
        self, platform: Platform, batches: BatchHandler, wake_up: WakeUp, schedule: Schedule, began: float
    ) -> None:
        self.schedule = schedule if wake_up.queued or wake_up.scheduled else schedule.with_watchdog(began)
        self.pacer = Pacer(platform)
        self.out_of_time = False
        self.message_ids: list[str] = []
        """Those of the round in hand, for a log line."""
        self._platform = platform
        self._clock = platform.clock
        self._batches = batches
        self._subscriptions = SubscriptionStore(platform)
        self._announced = set(wake_up.queued)
        self._began = began

    def look_again_in(self, seconds: float) -> None:
        self.schedule = self.schedule.put_off(seconds, self._clock.now())

    def run(self, subscription: Subscription) -> bool:
        """Say whether the queue is still the worker's to serve."""
        latest: Subscription | None = subscription
        if subscription.health.breaker_open:
            chooser, policy = ProbeChooser(self._platform), subscription.policy
            batch = chooser.receive(subscription, round_size(policy) if policy.max_per_second else MAX_ROUND)
            self._note_waits(chooser.waits)
            self._send(subscription, batch, probing=True)
            latest = self._subscriptions.get(subscription.id)
        while latest and latest.served_by_worker:
            if not self._round(latest):
                return True
            latest = self._subscriptions.get(subscription.id)
        return False

    def _round(self, subscription: Subscription) -> bool:
        """Say whether there may be more to do now."""
        policy, began = subscription.policy, self._clock.now()
        needed = RECEIVING_SECONDS + round_size(policy) * interval(policy) + policy.timeout_seconds
        if began + needed > self._began + SENDING_SECONDS:
            self.out_of_time = True
            return False
        announced, self._announced = self._announced, set()
        batch = self._receive(subscription, announced)
        if announced and announced == _sqs_ids(batch) and self._send(subscription, batch):
            # All that was announced is gone, and whatever else is there has a wake-up or a timer.
            return False
        if announced or batch:
            self.schedule = self.schedule.with_watchdog(began)
        if not batch:
            self._after_empty_receive(subscription, began)
            return False
        # What came during the receive may be newer than an edit that the first read did not see.
        if announced != _sqs_ids(batch) and (latest := self._subscriptions.get(subscription.id)):
            self._send(latest, batch)
        return True

    def _receive(self, subscription: Subscription, announced: set[str]) -> list[Queued]:
        backlog, policy = Backlog(self._platform, subscription), subscription.policy
        size = round_size(policy)
        # Hidden for as long as the lease lasts, so that after a crash both come free together.
        hidden = ceil(self._began + LEASE_SECONDS - self._clock.now())
        batch: list[Queued] = []
        wait = True
        while len(batch) < size and sum(len(each.received.body) for each in batch) < MAX_ROUND_BYTES:
            more = backlog.receive(min(MAX_BATCH_ENTRIES, size - len(batch)), hidden, wait)
            batch += more
            # A short poll may miss a backlog, and a paced round that is cut short falls behind its rate.
            wait = len(more) == MAX_BATCH_ENTRIES and bool(policy.max_per_second) and not subscription.fifo
            if not more or (announced and announced <= _sqs_ids(batch)):
                break
        return batch

    def _send(self, subscription: Subscription, batch: list[Queued], probing: bool = False) -> bool:
        """Say whether all of the batch has left the queue."""
        self.message_ids = [each.message.id for _, each in batch if isinstance(each, Delivery)]
        limits = Limits(self._began + SENDING_SECONDS, subscription.policy.max_concurrency, self.pacer)
        handled = self._batches.handle(subscription, batch, limits, probing)
        self._note_waits(handled.waits)
        removed = Backlog(self._platform, subscription).remove(handled.finished)
        self._note_traffic(subscription, handled.delivered, self._clock.now())
        return removed and not handled.waits

    def _note_waits(self, waits: Iterable[int]) -> None:
        now = self._clock.now()
        self.schedule = self.schedule.with_due({now + seconds for seconds in waits}, now)

    def _after_empty_receive(self, subscription: Subscription, began: float) -> None:
        self.schedule = self.schedule.after_empty_receive(began)
        if not 0 < self.schedule.check_at <= began + self._platform.settings.clock_skew_seconds:
            return
        if self.schedule.due:
            # The queue is known not to be empty, and the last due time will start the watchdog again.
            self.schedule = replace(self.schedule, check_at=0)
        else:
            self.schedule = self.schedule.after_count(Backlog(self._platform, subscription).depth(), began)

    def _note_traffic(self, subscription: Subscription, delivered: int, now: float) -> None:
        if not (delivered and can_gain_mapping(subscription)):
            return
        self.schedule = self.schedule.with_deliveries(delivered, now)
        if self.schedule.earns_mapping(now):
            # It starts counting again, so one that is refused asks only now and then.
            self.schedule = replace(self.schedule, delivered=0, delivered_since=now)
            with suppress(NotFound, *AWS_FAILURES):
                self._subscriptions.ask_for_mapping(subscription.id)


def _sqs_ids(batch: list[Queued]) -> set[str]:
    return {each.received.message_id for each in batch}
