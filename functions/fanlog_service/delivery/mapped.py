"""A batch that a subscription's mapping brought, and the reply that says which messages are to come again."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TypeVar

from fanlog_service.aws.batches import Failures, Record, failures, report_failure
from fanlog_service.aws.clients import AWS_FAILURES
from fanlog_service.aws.queues import Received
from fanlog_service.delivery.batch import BatchHandler
from fanlog_service.delivery.leases import LeaseStore
from fanlog_service.delivery.pacing import Pacer
from fanlog_service.delivery.sender import SENDING_SECONDS, Limits
from fanlog_service.errors import NotFound
from fanlog_service.platform import Platform
from fanlog_service.queues.backlog import Backlog, Queued, queued_ids
from fanlog_service.queues.envelope import Delivery, unpack
from fanlog_service.queues.waking import Waker
from fanlog_service.subscriptions.mapping_plan import LEASE_SECONDS, enabled, needs_worker, requests_at_once
from fanlog_service.subscriptions.model import Subscription, topic_of
from fanlog_service.subscriptions.store import SubscriptionStore

T = TypeVar("T")

MAX_WAIT_SECONDS = 15


class MappedBatches:
    def __init__(self, platform: Platform, batches: BatchHandler) -> None:
        self._platform = platform
        self._batches = batches
        self._subscriptions = SubscriptionStore(platform)
        self._leases = LeaseStore(platform)
        self._waker = Waker(platform)

    def handle(self, records: Sequence[Record]) -> Failures:
        began = self._platform.clock.now()
        batches: dict[str, list[Queued]] = defaultdict(list)
        for record in records:
            try:
                subscription_id, envelope = unpack(record["body"])
            except Exception:
                report_failure(self._platform.telemetry, "record failed", **queued_ids(record))
            else:
                batches[subscription_id].append(Queued(Received.from_event(record), envelope))
        finished: set[str] = set()
        for subscription_id, batch in batches.items():
            try:
                finished.update(done.message_id for done in self._push(subscription_id, batch, began))
            except Exception:
                # Raising would bring back, and send again, what other subscriptions have just been sent.
                report_failure(
                    self._platform.telemetry,
                    "push failed",
                    subscription_id=subscription_id,
                    topic_id=topic_of(subscription_id),
                    message_ids=[each.message.id for _, each in batch if isinstance(each, Delivery)],
                )
        return failures(record for record in records if record["messageId"] not in finished)

    def _push(self, subscription_id: str, batch: Sequence[Queued], began: float) -> list[Received]:
        """Return what may leave the queue."""
        subscription = self._read(subscription_id)
        if subscription is None:
            return [received for received, _ in batch]
        limits = Limits(began + SENDING_SECONDS, requests_at_once(subscription), Pacer(self._platform))
        if subscription.mapping != "enabled" or needs_worker(subscription):
            return self._push_with_lease(subscription, batch, limits, began + LEASE_SECONDS)
        # A worker that took its lease before the mapping was enabled may still be sending.
        settled = began - subscription.mapping_since > LEASE_SECONDS
        if settled or self._wait_for(lambda: not self._leases.is_held(subscription_id)):
            return self._batches.handle(subscription, batch, limits).finished
        return self._put_back(subscription, batch)

    def _read(self, subscription_id: str) -> Subscription | None:
        """For each batch, so that an edit applies to the backlog too."""
        subscription = self._subscriptions.get(subscription_id)
        if subscription and subscription.mapping == "wanted":
            # A batch is the proof that the mapping works, so senders need no longer wake the worker.
            with suppress(NotFound, *AWS_FAILURES):
                now = self._platform.clock.now
                return self._subscriptions.change(subscription_id, lambda latest, _: enabled(latest, now()))
        return subscription

    def _push_with_lease(
        self, subscription: Subscription, batch: Sequence[Queued], limits: Limits, expires: float
    ) -> list[Received]:
        """The mapping is on its way out, and shares the queue with a worker."""
        # Wake-ups that find the lease held will count on its holder, and this one does not answer them.
        covered = self._waker.set_timer(subscription.id, LEASE_SECONDS + 1)
        lease = covered and self._wait_for(lambda: self._leases.try_take(subscription.id, expires))
        if not lease:
            return self._put_back(subscription, batch)
        try:
            return self._batches.handle(subscription, batch, limits).finished
        finally:
            limits.pacer.rest()
            # It expires with the invocation's time limit, so failing to release it only delays the next.
            with suppress(*AWS_FAILURES):
                self._leases.give_back(lease)

    def _put_back(self, subscription: Subscription, batch: Sequence[Queued]) -> list[Received]:
        Backlog(self._platform, subscription).postpone([(received, 0) for received, _ in batch])
        return []

    def _wait_for(self, attempt: Callable[[], T]) -> T:
        clock = self._platform.clock
        give_up_at = clock.now() + MAX_WAIT_SECONDS
        while not (result := attempt()) and clock.now() < give_up_at:
            clock.sleep(0.25)
        return result
