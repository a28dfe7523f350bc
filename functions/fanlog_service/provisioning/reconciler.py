"""Handles reconcile requests: at once from the Control table's stream, and on a schedule for what is left."""

from contextlib import suppress

from fanlog_service.aws.clients import AWS_FAILURES
from fanlog_service.clock import MINUTE
from fanlog_service.errors import NotFound
from fanlog_service.ids import random_hex
from fanlog_service.platform import Platform
from fanlog_service.provisioning.resources import Convergence, QueueResources
from fanlog_service.queues.backlog import Backlog
from fanlog_service.queues.counters import CounterStore
from fanlog_service.queues.envelope import Confirmation, DirectConfirmation
from fanlog_service.queues.waking import Waker
from fanlog_service.subscriptions.mapping_plan import LEAVING_SECONDS, asleep, mapping_plan
from fanlog_service.subscriptions.model import Subscription
from fanlog_service.subscriptions.reconcile_requests import ReconcileRequest, ReconcileRequestStore
from fanlog_service.subscriptions.store import SubscriptionStore

SCHEDULED_SECONDS = 50
REQUESTS_PER_RUN = 500
OVERDUE_SECONDS = 15 * MINUTE


def subscription_of(queue_name: str) -> str:
    return queue_name.removesuffix(".fifo")


class Reconciler:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._requests = ReconcileRequestStore(platform)
        self._subscriptions = SubscriptionStore(platform)
        self._counters = CounterStore(platform)
        self._resources = QueueResources(platform)

    def reconcile(self, queue_name: str) -> None:
        if request := self._requests.get(queue_name):
            self._handle(request)

    def reconcile_all(self) -> None:
        clock = self._platform.clock
        deadline = clock.now() + SCHEDULED_SECONDS
        requests = self._requests.sample(REQUESTS_PER_RUN)
        if overdue := sum(clock.now() - request.requested_at > OVERDUE_SECONDS for request in requests):
            self._platform.telemetry.alert("Drift", overdue)
        # Shuffled, so that requests which keep failing cannot use up every run.
        self._platform.rng.shuffle(requests)
        for request in requests:
            if clock.now() < deadline:
                self.reconcile(request.queue_name)

    def converge(self, subscription: Subscription) -> Convergence:
        """It asks Lambda nothing about a sleeping subscription."""
        queue = self._resources.provide_queue(subscription.queue_name)
        if plan := mapping_plan(subscription):
            mapping = self._resources.provide_mapping(subscription.queue_name, plan)
        else:
            mapping = self._put_to_sleep(subscription) if subscription.mapping == "leaving" else "right"
        return queue if mapping == "right" else mapping

    def remove(self, queue_name: str, *, mapped: bool = True) -> Convergence:
        mapping = self._resources.remove_mapping(queue_name) if mapped else "right"
        if mapping == "later":
            return mapping
        return "changed" if self._resources.remove_queue(queue_name) == "changed" else mapping

    def _put_to_sleep(self, subscription: Subscription) -> Convergence:
        if self._platform.clock.now() < subscription.mapping_since + LEAVING_SECONDS:
            if subscription.halted:
                # It would only receive messages and put them back. The wake-up below covers a resume.
                self._resources.remove_mapping(subscription.queue_name)
            return "later"
        # The worker takes over what was queued with no wake-up, and the retries that the mapping postponed.
        if not Backlog(self._platform, subscription).wake():
            return "later"
        if self._resources.remove_mapping(subscription.queue_name) == "later":
            return "later"
        self._counters.catch_up(subscription.id)
        with suppress(NotFound):
            since = subscription.mapping_since
            self._subscriptions.change(
                subscription.id, lambda s, _: asleep(s) if s.mapping_since == since else s
            )
        return "changed"

    def _handle(self, request: ReconcileRequest) -> None:
        subscription = self._subscriptions.transact_get(subscription_of(request.queue_name))
        try:
            if subscription is None:
                convergence = self.remove(request.queue_name, mapped="unmapped" not in request.flags)
            else:
                convergence = self.converge(subscription)
        except AWS_FAILURES:
            # Lambda's control plane takes 15 calls a second, so this is routine. The request waits.
            self._platform.telemetry.log.warning(
                "queue not reconciled", queue=request.queue_name, exc_info=True
            )
            return
        # Even while its mapping must wait, since a worker may be what serves it.
        followed_up = subscription is None or self._follow_up(request, subscription)
        if convergence == "later" or not followed_up:
            return
        if not self._requests.complete(request) and convergence == "changed":
            # Another run may have completed a newer request while we were applying an older plan.
            self._requests.add(request.queue_name)

    def _follow_up(self, request: ReconcileRequest, subscription: Subscription) -> bool:
        backlog = Backlog(self._platform, subscription)
        if "confirm" in request.flags and subscription.pending_endpoint:
            asking = DirectConfirmation(subscription.confirmation_round, random_hex(self._platform.rng, 16))
            if not Waker(self._platform).send_directly(subscription.id, asking):
                return False
        elif "confirm" in request.flags and subscription.pending:
            return not backlog.try_add([Confirmation(subscription.confirmation_round)])
        return "resume" not in request.flags or backlog.wake()
