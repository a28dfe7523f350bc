"""Handles reconcile requests: at once from the Control table's stream, and on a schedule for what is left."""

from fanlog_service.aws.clients import AWS_FAILURES
from fanlog_service.clock import MINUTE
from fanlog_service.platform import Platform
from fanlog_service.provisioning.resources import Convergence, QueueResources
from fanlog_service.queues.backlog import Backlog
from fanlog_service.queues.envelope import Confirmation
from fanlog_service.subscriptions.mapping_plan import mapping_plan
from fanlog_service.subscriptions.model import Subscription
from fanlog_service.subscriptions.reconcile_requests import ReconcileRequest, ReconcileRequestStore
from fanlog_service.subscriptions.store import SubscriptionStore

SCHEDULED_SECONDS = 40
OVERDUE_SECONDS = 15 * MINUTE


def subscription_of(queue_name: str) -> str:
    return queue_name.removesuffix(".fifo")


class Reconciler:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._requests = ReconcileRequestStore(platform)
        self._subscriptions = SubscriptionStore(platform)
        self._resources = QueueResources(platform)

    def reconcile(self, queue_name: str) -> None:
        if request := self._requests.get(queue_name):
            self._handle(request)

    def reconcile_all(self) -> None:
        clock = self._platform.clock
        deadline = clock.now() + SCHEDULED_SECONDS
        requests = list(self._requests.all())
        if overdue := sum(clock.now() - request.requested_at > OVERDUE_SECONDS for request in requests):
            self._platform.telemetry.alert("Drift", overdue)
        # Shuffled, so that requests which keep failing cannot use up every run.
        self._platform.rng.shuffle(requests)
        for request in requests:
            if clock.now() < deadline:
                self.reconcile(request.queue_name)

    def converge(self, queue_name: str, subscription: Subscription | None) -> Convergence:
        if subscription is None:
            return self._resources.remove(queue_name)
        return self._resources.provide(queue_name, mapping_plan(subscription))

    def _handle(self, request: ReconcileRequest) -> None:
        subscription = self._subscriptions.transact_get(subscription_of(request.queue_name))
        try:
            convergence = self.converge(request.queue_name, subscription)
        except AWS_FAILURES:
            # Lambda's control plane takes 15 calls a second, so this is routine. The request waits.
            self._platform.telemetry.log.warning(
                "queue not reconciled", queue=request.queue_name, exc_info=True
            )
            return
        if convergence == "later" or (
            request.confirm and subscription and not self._queue_confirmation(subscription)
        ):
            return
        if not self._requests.complete(request) and convergence == "changed":
            # Another run may have completed a newer request while we were applying an older plan.
            self._requests.add(request.queue_name)

    def _queue_confirmation(self, subscription: Subscription) -> bool:
        if not subscription.pending:
            return True
        confirmation = Confirmation(subscription.confirmation_round)
        return not Backlog(self._platform, subscription).try_add([confirmation])
