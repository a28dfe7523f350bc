"""What has failed at one subscription since a time: counting it, and the job that sends it all again.

That is its dead letters of that time, and the messages that have failed since and are waiting for a retry.
"""

from collections.abc import Iterable, Mapping
from itertools import chain, islice, takewhile

from msgspec.structs import replace

from fanlog_service.deadletters.counting import weight_of
from fanlog_service.deadletters.redrive import Redrive, Redriver
from fanlog_service.deadletters.store import DeadLetterQueue
from fanlog_service.errors import Conflict, NotFound
from fanlog_service.ids import time_hex
from fanlog_service.jobs.model import Job, JobFailed, Step, Task
from fanlog_service.log.reader import LogReader
from fanlog_service.platform import Platform
from fanlog_service.queues import run_names
from fanlog_service.queues.attempts import Attempt, AttemptLog, position_at
from fanlog_service.queues.backlog import Backlog
from fanlog_service.queues.states import DeliveryState, DeliveryStateStore
from fanlog_service.subscriptions.model import Subscription
from fanlog_service.subscriptions.store import SubscriptionStore
from fanlog_service.usecases.resender import Resender
from fanlog_service.web.model import Model

MAX_LETTERS_COUNTED = 1_000
MAX_ATTEMPTS_COUNTED = 5_000
# Each costs a read of its own.
MAX_RETRIES_COUNTED = 500
ATTEMPTS_PER_SLICE = 100


class Failures(Model):
    """With `capped`, counting stopped early and there may be more."""

    retrying: int
    dead_lettered: int
    capped: bool


class Recover(Task, frozen=True):
    kind = "recover"

    subscription_id: str
    since: float
    round: int
    """Of redrives. What it sends belongs to that round, so what fails again is not sent once more."""
    position: str | None
    """Among the failed attempts. None once they are done."""
    dlqs: tuple[str, ...]
    """Those that are still to do."""
    after: str = ""

    @classmethod
    def of(cls, subscription: Subscription, since: float, round_: int, until: float) -> "Recover":
        return cls(subscription.id, since, round_, position_at(until), tuple(subscription.dlqs))


class Recovery:
    def __init__(self, platform: Platform, reader: LogReader) -> None:
        self._platform = platform
        self._subscriptions = SubscriptionStore(platform)
        self._attempts = AttemptLog(platform)
        self._states = DeliveryStateStore(platform)
        self._resender = Resender(platform, reader)
        self._redriver = Redriver(platform)

    def count(self, subscription: Subscription, since: float) -> Failures:
        dead, more_dead = self._count_letters(subscription, since)
        failed = list(islice(self._failed(subscription.id, since, None), MAX_ATTEMPTS_COUNTED))
        ids = list(dict.fromkeys(attempt.message_id for _, attempt in failed if not attempt.test))
        found = self._platform.parallel(
            lambda each: self._states.of_message(subscription.id, each), ids[:MAX_RETRIES_COUNTED]
        )
        retrying = sum(any(state.status == "retrying" for state in runs.values()) for runs in found)
        unread = len(failed) == MAX_ATTEMPTS_COUNTED or len(ids) > MAX_RETRIES_COUNTED
        # Failed attempts stay listed after a recovery, but an empty queue holds no retry.
        more_retrying = unread and bool(retrying or Backlog(self._platform, subscription).depth())
        return Failures(retrying, dead, more_dead or more_retrying)

    def recover(self, task: Recover, job: Job) -> Step:
        """`skipped` counts the retries whose messages have left the log. They go on being retried."""
        try:
            subscription, topic = self._subscriptions.with_topic(task.subscription_id)
        except NotFound:
            raise JobFailed("the subscription was deleted") from None
        if not subscription.entitled(topic):
            raise JobFailed("the subscription lost its right to the topic")
        if task.position is None:
            return self._redrive(subscription, task, job)

        def resend(message_id: str) -> bool | None:
            if not _is_owed(self._states.of_message(subscription.id, message_id), task, job):
                return None
            if subscription.fifo:
                # It keeps its place at the head of its group, so a copy would only follow it.
                return self._resender.retry_soon(subscription, message_id) or None
            try:
                run = run_names.in_round(task.round, task.round, message_id)
                self._resender.resend(subscription, topic, message_id, run)
            except (Conflict, NotFound):
                return False
            return True

        failed = list(islice(self._failed(subscription.id, task.since, task.position), ATTEMPTS_PER_SLICE))
        sent = self._platform.parallel(resend, dict.fromkeys(attempt.message_id for _, attempt in failed))
        position = failed[-1][0] if len(failed) == ATTEMPTS_PER_SLICE else None
        return Step(replace(task, position=position), sent.count(True), sent.count(False))

    def _redrive(self, subscription: Subscription, task: Recover, job: Job) -> Step:
        redrive = Redrive(
            account_id=subscription.account_id,
            dlq=task.dlqs[0],
            letter_ids=None,
            subscription_id=subscription.id,
            since=task.since,
            until=None,
            after=task.after,
            round=task.round,
            scope=(subscription.id,),
        )
        step = self._redriver.redrive(redrive, job)
        if isinstance(step.resume, Redrive):
            return step._replace(resume=replace(task, after=step.resume.after))
        return step._replace(resume=replace(task, dlqs=task.dlqs[1:], after="") if task.dlqs[1:] else None)

    def _failed(
        self, subscription_id: str, since: float, position: str | None
    ) -> Iterable[tuple[str, Attempt]]:
        """Newest first. They are in the order of their logging, which can be a minute after their start."""
        logged = self._attempts.newest_first(subscription_id, ["failed"], position)
        recent = takewhile(lambda each: each[0] >= time_hex(max(since, 0)), logged)
        return (each for each in recent if each[1].at >= since)

    def _count_letters(self, subscription: Subscription, since: float) -> tuple[int, bool]:
        queues = (
            DeadLetterQueue(self._platform, subscription.account_id, name) for name in subscription.dlqs
        )
        count = weight = 0
        for letter in chain.from_iterable(queue.newest_of(subscription.id) for queue in queues):
            if weight >= MAX_LETTERS_COUNTED:
                return count, True
            count += letter.dead_lettered_at >= since
            weight += weight_of(letter)
        return count, False


def _is_owed(runs: Mapping[str, DeliveryState], task: Recover, job: Job) -> bool:
    """Whether it is retrying, or was when the job began. Earlier dead letters get their turn afterwards."""
    if any(run_names.sent_since(run_names.asked_for(run), task.round) for run in runs):
        return False
    return any(
        state.status == "retrying" or (state.status == "deadLettered" and state.updated_at > job.created_at)
        for state in runs.values()
    )
