"""The job that sends dead letters back to their subscriptions."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import islice

from msgspec.structs import replace

from fanlog_service.deadletters.inbox import Inbox
from fanlog_service.deadletters.store import DeadLetter, DeadLetterQueue
from fanlog_service.jobs.model import Job, Step, Task
from fanlog_service.platform import Platform
from fanlog_service.queues.backlog import Backlog
from fanlog_service.queues.envelope import Delivery
from fanlog_service.subscriptions.model import Subscription
from fanlog_service.subscriptions.store import SubscriptionStore

SLICE = 100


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

    def selects(self, letter: DeadLetter, job: Job) -> bool:
        # What fails again while the job runs is a new letter, and must not go round once more.
        if letter.delivery.run.startswith(job.id) or letter.dead_lettered_at > job.created_at + 1:
            return False
        return (
            self.subscription_id in (None, letter.subscription_id)
            and (self.since is None or letter.dead_lettered_at >= self.since)
            and (self.until is None or letter.dead_lettered_at < self.until)
        )


class Redriver:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._subscriptions = SubscriptionStore(platform)
        self._inbox = Inbox(platform)

    def redrive(self, task: Redrive, job: Job) -> Step:
        """Letters of a deleted subscription stay where they are, and count as skipped."""
        queue = DeadLetterQueue(self._platform, task.account_id, task.dlq)
        if task.letter_ids is None:
            letters = list(islice(queue.letters(task.after or None), SLICE))
            examined = [letter.id for letter in letters]
        else:
            examined = [name for name in task.letter_ids if name > task.after][:SLICE]
            letters = queue.get_many(examined)
        selected: dict[str, list[DeadLetter]] = defaultdict(list)
        for letter in letters:
            if task.selects(letter, job):
                selected[letter.subscription_id].append(letter)
        subscriptions = self._subscriptions.get_many(selected)
        sent = []
        for subscription_id in sorted(subscriptions):
            self._send(subscriptions[subscription_id], selected[subscription_id], job.id)
            sent += [letter.id for letter in selected[subscription_id]]
        queue.remove(sent)
        skipped = sum(map(len, selected.values())) - len(sent) + len(examined) - len(letters)
        return Step(replace(task, after=examined[-1]) if len(examined) == SLICE else None, len(sent), skipped)

    def _send(self, subscription: Subscription, letters: Iterable[DeadLetter], job_id: str) -> None:
        deliveries = {letter.id: _redriven(letter.delivery, subscription, job_id) for letter in letters}
        if subscription.pull:
            self._inbox.add(subscription.id, deliveries)
        else:
            Backlog(self._platform, subscription).add(list(deliveries.values()))


def _redriven(delivery: Delivery, subscription: Subscription, job_id: str) -> Delivery:
    # One job may bring back both a message and a replay of it, and each needs attempts of its own.
    run = job_id + (delivery.replay_id or "")
    return replace(delivery, run=run, epoch=subscription.start.epoch_at(delivery.message.place))
