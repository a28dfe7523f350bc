"""Works off the notes: at once from the Control table's stream, and on a schedule for what is left."""

from fanlog_service.aws.clients import AWS_FAILURES
from fanlog_service.clock import MINUTE
from fanlog_service.platform import Platform
from fanlog_service.provisioning.resources import Outcome, Resources
from fanlog_service.queues.envelope import Confirmation, outgoing, queue_of
from fanlog_service.subscriptions.mapping_plan import mapping_plan
from fanlog_service.subscriptions.model import Subscription
from fanlog_service.subscriptions.reconcile_requests import Note, NoteStore
from fanlog_service.subscriptions.store import SubscriptionStore

SCHEDULED_SECONDS = 40
OVERDUE_SECONDS = 15 * MINUTE


def subscription_of(queue_name: str) -> str:
    return queue_name.removesuffix(".fifo")


class Reconciler:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._notes = NoteStore(platform)
        self._subscriptions = SubscriptionStore(platform)
        self._resources = Resources(platform)

    def reconcile(self, queue_name: str) -> None:
        if note := self._notes.get(queue_name):
            self._work_off(note)

    def reconcile_all(self) -> None:
        clock = self._platform.clock
        deadline = clock.now() + SCHEDULED_SECONDS
        notes = list(self._notes.all())
        if overdue := sum(clock.now() - note.noted_at > OVERDUE_SECONDS for note in notes):
            self._platform.telemetry.alert("Drift", overdue)
        # Shuffled, so that notes which keep failing cannot use up every run.
        self._platform.rng.shuffle(notes)
        for note in notes:
            if clock.now() < deadline:
                self.reconcile(note.queue_name)

    def converge(self, queue_name: str, subscription: Subscription | None) -> Outcome:
        if subscription is None:
            return self._resources.remove(queue_name)
        return self._resources.provide(queue_name, mapping_plan(subscription))

    def _work_off(self, note: Note) -> None:
        subscription = self._subscriptions.get_settled(subscription_of(note.queue_name))
        try:
            outcome = self.converge(note.queue_name, subscription)
        except AWS_FAILURES:
            # Lambda's control plane takes 15 calls a second, so this is routine. The note waits.
            self._platform.telemetry.log.warning("queue not reconciled", queue=note.queue_name, exc_info=True)
            return
        if outcome == "later" or (note.confirm and subscription and not self._ask(subscription)):
            return
        if not self._notes.settle(note) and outcome == "changed":
            # Another run may have settled a newer note while we were applying an older plan.
            self._notes.add(note.queue_name)

    def _ask(self, subscription: Subscription) -> bool:
        if not subscription.pending:
            return True
        request = outgoing(subscription, Confirmation(subscription.confirmation_round))
        return not queue_of(self._platform, subscription).send([request])
