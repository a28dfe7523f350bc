"""The job that erases what a deleted topic's messages have left in the tables.

Each stage erases an item only after all that can be found through it, so a slice may be cut short anywhere.
"""

from collections.abc import Iterator
from itertools import islice
from typing import Literal

from msgspec.structs import replace

from fanlog_service.aws.table import chunks
from fanlog_service.deadletters.counting import within_weight
from fanlog_service.deadletters.store import DeadLetter, DeadLetterQueue
from fanlog_service.jobs.model import Job, Step, Task
from fanlog_service.log.model import MAX_OFFSET
from fanlog_service.log.store import LogStore
from fanlog_service.messages.references import ReferenceIndex
from fanlog_service.messages.store import MessageStore, messages_in
from fanlog_service.platform import Platform
from fanlog_service.queues.attempts import AttemptLog
from fanlog_service.queues.states import DeliveryStateStore
from fanlog_service.subscriptions.dlq_names import DlqNames
from fanlog_service.subscriptions.filter_history import FilterHistory
from fanlog_service.topics.deleted import DeletedTopics
from fanlog_service.topics.store import TopicStore
from fanlog_service.topology import PUBLISH, PUSH

LETTERS_PER_SLICE = 500
SUBSCRIPTIONS_PER_SLICE = 10
ATTEMPT_ITEMS_PER_SLICE = 20
SEGMENTS_PER_SLICE = 500
MESSAGES_PER_SLICE = 2_000
_BODIES_AT_ONCE = 25
_CLEANUP_SECONDS = 5


class Purge(Task, frozen=True):
    kind = "purge"

    topic_id: str
    account_id: str
    partitions: int
    stage: Literal["waiting", "letters", "attempts", "log"] = "waiting"
    dlq: str | None = None
    """The last dead-letter queue that is done."""
    after: str | None = None
    partition: int = 0


class Purger:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._topics = TopicStore(platform)
        self._deleted = DeletedTopics(platform)
        self._dlq_names = DlqNames(platform)
        self._attempts = AttemptLog(platform)
        self._states = DeliveryStateStore(platform)
        self._filters = FilterHistory(platform)
        self._log = LogStore(platform)
        self._messages = MessageStore(platform)
        self._references = ReferenceIndex(platform)

    def has_letters_of(self, account_id: str, topic_id: str) -> bool:
        """As far as one request can look."""

        def letters() -> Iterator[DeadLetter]:
            for name in self._dlq_names.of_account(account_id):
                yield from DeadLetterQueue(self._platform, account_id, name).stored(None)

        return any(x.delivery.message.topic_id == topic_id for x in within_weight(letters()))

    def purge(self, task: Purge, job: Job) -> Step:
        """`processed` counts the messages and dead letters that it erased."""
        stages = {
            "waiting": self._wait,
            "letters": self._erase_letters,
            "attempts": self._erase_attempts,
            "log": self._erase_log,
        }
        return stages[task.stage](task)

    def _wait(self, task: Purge) -> Step:
        if self._topics.get(task.topic_id):
            # Its subscriptions are still being deleted.
            return Step(task, wait_seconds=_CLEANUP_SECONDS)
        # Publishers may still have the topic cached, and batches that have begun still record answers.
        seconds = max(self._platform.settings.cache_seconds + PUBLISH.timeout_seconds, PUSH.timeout_seconds)
        return Step(replace(task, stage="letters"), wait_seconds=seconds)

    def _erase_letters(self, task: Purge) -> Step:
        """It reads all of the account's, since a letter outlives every record of its subscription."""
        name = next(self._dlq_names.of_account(task.account_id, task.dlq), None)
        if name is None:
            return Step(replace(task, stage="attempts"))
        queue = DeadLetterQueue(self._platform, task.account_id, name)
        examined, own = [], {}
        for letter in islice(queue.stored(task.after), LETTERS_PER_SLICE):
            examined.append(letter.id)
            if letter.delivery.message.topic_id == task.topic_id:
                own[letter.id] = (letter.subscription_id, letter.delivery.message.id)
        self._deleted.add_subscriptions(
            task.topic_id, {subscription_id for subscription_id, _ in own.values()}
        )
        self._platform.parallel(lambda each: self._states.erase(*each), own.values())
        queue.remove(own)
        if len(examined) == LETTERS_PER_SLICE:
            return Step(replace(task, after=examined[-1]), len(own))
        return Step(replace(task, dlq=name, after=None), len(own))

    def _erase_attempts(self, task: Purge) -> Step:
        def erase_some(subscription_id: str) -> None:
            items = self._attempts.stored(subscription_id, ATTEMPT_ITEMS_PER_SLICE)
            message_ids = dict.fromkeys(each.message_id for attempts in items.values() for each in attempts)
            self._platform.parallel(lambda each: self._states.erase(subscription_id, each), message_ids)
            self._attempts.erase(items)
            if len(items) < ATTEMPT_ITEMS_PER_SLICE:
                self._filters.erase(subscription_id)
                self._deleted.forget_subscription(task.topic_id, subscription_id)

        subscription_ids = self._deleted.subscriptions(task.topic_id, SUBSCRIPTIONS_PER_SLICE)
        self._platform.parallel(erase_some, subscription_ids)
        return Step(task if subscription_ids else replace(task, stage="log"))

    def _erase_log(self, task: Purge) -> Step:
        for partition in range(task.partition, task.partitions):
            if erased := self._erase_segments(task, partition):
                return Step(replace(task, partition=partition), erased)
        # A late FIFO publish may have made a head again.
        self._log.erase(task.topic_id, task.partitions)
        return Step()

    def _erase_segments(self, task: Purge, partition: int) -> int:
        """Returns how many messages they held."""

        def erase_bodies(ids: list[str]) -> None:
            items = self._messages.items_of(ids)
            self._references.erase(task.account_id, (each for item in items for each in messages_in(item)))
            self._messages.erase(items)

        segments, message_ids = [], list[str]()
        for segment in self._log.segments_before(task.topic_id, partition, MAX_OFFSET, SEGMENTS_PER_SLICE):
            segments.append(segment)
            message_ids += (entry.message_id for entry in segment.entries)
            if len(segments) == SEGMENTS_PER_SLICE or len(message_ids) >= MESSAGES_PER_SLICE:
                break
        self._platform.parallel(erase_bodies, chunks(message_ids, _BODIES_AT_ONCE))
        self._log.erase_segments(task.topic_id, partition, segments)
        return len(message_ids)
