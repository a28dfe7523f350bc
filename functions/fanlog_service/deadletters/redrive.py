"""The job that sends dead letters back to their subscriptions."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import islice

from msgspec.structs import replace

from fanlog_service.aws.clients import Incomplete
from fanlog_service.aws.table import Write, chunks
from fanlog_service.deadletters.inbox import Inbox
from fanlog_service.deadletters.rivals import RedriveLocks, RedriveRounds
from fanlog_service.deadletters.store import DeadLetter, DeadLetterQueue
from fanlog_service.jobs.model import Job, Step, Task
from fanlog_service.jobs.store import JobStore
from fanlog_service.platform import Platform
from fanlog_service.queues import run_names
from fanlog_service.queues.backlog import Backlog
from fanlog_service.queues.envelope import Delivery
from fanlog_service.queues.states import DeliveryStateStore
from fanlog_service.subscriptions.model import Subscription
from fanlog_service.subscriptions.store import SubscriptionStore
from fanlog_service.topology import DELIVERIES_TABLE

SLICE = 100
# Ten of the largest items fit in a transaction. A letter for a pull subscription is two: old and new.
PUSHED_AT_ONCE = 10
PULLED_AT_ONCE = 5


class Redrive(Task, frozen=True):
    kind = "redrive"
    account_id: str
    dlq: str
    letter_ids: tuple[str, ...] | None
    """Sorted."""
    subscription_id: str | None
    since: float | None
    until: float | None
    after: str = ""
    round: int = 0
    scope: tuple[str, ...] | None = None
    """The only subscriptions whose letters it may even read, as for a portal token."""

    def selects(self, letter: DeadLetter, job: Job) -> bool:
        # What this job or a rival sends, and fails again, is a new letter that must not go round once more.
        if (
            run_names.sent_since(letter.delivery.run, self.round)
            or letter.dead_lettered_at > job.created_at + 1
        ):
            return False
        return (
            self.subscription_id in (None, letter.subscription_id)
            and (self.since is None or letter.dead_lettered_at >= self.since)
            and (self.until is None or letter.dead_lettered_at < self.until)
        )


class Redriver:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._table = platform.table(DELIVERIES_TABLE)
        self._subscriptions = SubscriptionStore(platform)
        self._inbox = Inbox(platform)
        self._states = DeliveryStateStore(platform)
        self._jobs = JobStore(platform)
        self._locks = RedriveLocks(platform)
        self._rounds = RedriveRounds(platform)

    def redrive(self, task: Redrive, job: Job) -> Step:
        """Skipped are the letters of a deleted subscription, which stay, and named letters that are gone."""
        queue = DeadLetterQueue(self._platform, task.account_id, task.dlq)
        if task.letter_ids is None:
            after = task.after or None
            listed = queue.letters(after) if task.scope is None else queue.letters_of(task.scope, after)
            letters = list(islice(listed, SLICE))
            examined = [letter.id for letter in letters]
        else:
            examined = [name for name in task.letter_ids if name > task.after][:SLICE]
            letters = [
                x for x in queue.get_many(examined) if task.scope is None or x.subscription_id in task.scope
            ]
        selected: dict[str, list[str]] = defaultdict(list)
        for letter in letters:
            if task.selects(letter, job):
                selected[letter.subscription_id].append(letter.id)
        subscriptions = self._subscriptions.get_many(selected)
        for subscription_id, subscription in sorted(subscriptions.items()):
            with self._locks.holding(subscription_id, job.id) as may_send:
                if not may_send:
                    return Step(task, wait_seconds=1)
                # Read again, because a rival may have sent some before this job took the lock.
                self._send(queue, subscription, queue.get_many(selected[subscription_id]), job)
        # This includes what the slice sent in any earlier run that was cut short.
        sent = self._jobs.processed(job) - job.processed
        if task.letter_ids is None:
            skipped = sum(len(ids) for owner, ids in selected.items() if owner not in subscriptions)
        else:
            unwanted = len(letters) - sum(map(len, selected.values()))
            skipped = len(examined) - unwanted - sent
        return Step(replace(task, after=examined[-1]) if len(examined) == SLICE else None, sent, skipped)

    def _send(
        self, queue: DeadLetterQueue, subscription: Subscription, letters: Sequence[DeadLetter], job: Job
    ) -> None:
        """A letter leaves its queue in the transaction that counts it, and never before it has been sent."""
        round_ = self._rounds.current(subscription.account_id)
        processed = self._jobs.processed(job)
        for some in chunks(letters, PULLED_AT_ONCE if subscription.pull else PUSHED_AT_ONCE):
            deliveries = {letter.id: _redriven(letter, subscription, round_) for letter in some}
            writes: list[Write] = []
            unsent: list[Delivery] = []
            if subscription.pull:
                writes = [self._inbox.adding(subscription.id, *each) for each in deliveries.items()]
            else:
                unsent = Backlog(self._platform, subscription).try_add(list(deliveries.values()))
                queued = (each for each in deliveries.values() if each not in unsent)
                writes = [self._states.noting_queued(subscription.id, each) for each in queued]
            if sent := [letter_id for letter_id, delivery in deliveries.items() if delivery not in unsent]:
                processed += len(sent)
                self._table.write(*writes, *map(queue.removing, sent), self._jobs.checkpoint(job, processed))
            if unsent:
                raise Incomplete(f"the queue of {subscription.id} did not take every message")


def _redriven(letter: DeadLetter, subscription: Subscription, round_: int) -> Delivery:
    """The run names no job. So when a crash has a letter sent twice, by whichever jobs, a FIFO queue drops
    the repeat, and two failures make one new letter."""
    epoch = subscription.start.epoch_at(letter.delivery.message.place)
    return replace(letter.delivery, run=run_names.in_round(round_, letter.id, epoch), epoch=epoch)
