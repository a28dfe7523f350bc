"""How far a subscription has got."""

from itertools import compress, islice

from msgspec import UNSET, UnsetType
from msgspec.structs import replace

from fanlog_service.deadletters.counting import Waiting, count_of
from fanlog_service.deadletters.inbox import Inbox
from fanlog_service.deadletters.store import DeadLetterQueue
from fanlog_service.log.reader import LogReader
from fanlog_service.log.store import LogStore
from fanlog_service.platform import Platform
from fanlog_service.queues.backlog import Backlog
from fanlog_service.queues.counters import CounterStore
from fanlog_service.subscriptions.cursors import CursorStore
from fanlog_service.subscriptions.dlq_names import DlqNames
from fanlog_service.subscriptions.leasing import Cursor, caught_up
from fanlog_service.subscriptions.model import MAX_EARLIER_DLQS, Subscription
from fanlog_service.subscriptions.store import SubscriptionStore
from fanlog_service.topics.model import Topic
from fanlog_service.web.model import Model

MAX_QUEUES_SEARCHED = 100


class PartitionProgress(Model):
    partition: int
    committed_offset: int
    end_offset: int


class Progress(Model):
    """For push, `backlog` is approximate and `failed` counts attempts.

    `deadLettered` is a lifetime count, and `deadLettersWaiting` is how many are stored now. With
    `deadLettersWaitingCapped`, counting stopped early and more may wait.
    """

    backlog: int
    delivered: int
    failed: int
    dropped: int
    dead_lettered: int
    dead_letters_waiting: int
    dead_letters_waiting_capped: bool
    partitions: list[PartitionProgress] | UnsetType = UNSET


class ProgressReader:
    def __init__(self, platform: Platform, reader: LogReader) -> None:
        self._platform = platform
        self._reader = reader
        self._counters = CounterStore(platform)
        self._cursors = CursorStore(platform)
        self._log = LogStore(platform)
        self._inbox = Inbox(platform)
        self._subscriptions = SubscriptionStore(platform)

    def read(self, subscription: Subscription, topic: Topic) -> Progress:
        counts = self._counters.total(subscription)
        waiting = self._waiting(subscription, counts.dead_lettered)
        progress = Progress(
            0, counts.delivered, counts.failed, counts.dropped, counts.dead_lettered, *waiting
        )
        if subscription.pull:
            progress.backlog = self._inbox.depth(subscription.id)
        else:
            progress.backlog = 0 if subscription.pending else Backlog(self._platform, subscription).depth()
        if subscription.pull or (subscription.fifo and not subscription.pending):
            progress.partitions = []
            # Offsets would show the topic's traffic to an account that has lost its right to it.
            entitled = subscription.entitled(topic)
            for partition, (cursor, end) in enumerate(self._cursors_and_ends(subscription, topic, entitled)):
                if entitled:
                    progress.partitions.append(PartitionProgress(partition, cursor.committed, end))
                    progress.backlog += end - cursor.committed
                progress.delivered += cursor.delivered
                progress.dropped += cursor.dropped
        return progress

    def _waiting(self, subscription: Subscription, ever_filed: int) -> Waiting:
        waiting = self._count(subscription)
        if subscription.earlier_dlqs_known or waiting.capped or waiting.letters >= ever_filed:
            return waiting
        known = DlqNames(self._platform).of_account(subscription.account_id)
        names = list(islice(known, MAX_QUEUES_SEARCHED + 1))
        if len(names) > MAX_QUEUES_SEARCHED:
            return Waiting(waiting.letters, capped=True)
        return self._count(self._with_earlier_dlqs_found(subscription, names))

    def _count(self, subscription: Subscription) -> Waiting:
        letters, capped = count_of(
            subscription.id, [self._queue(subscription, name) for name in subscription.dlqs]
        )
        return Waiting(letters, capped or len(subscription.earlier_dlqs) > MAX_EARLIER_DLQS)

    def _with_earlier_dlqs_found(self, subscription: Subscription, names: list[str]) -> Subscription:
        """What is found is stored, so that only one request pays for the search."""
        others = [name for name in names if name != subscription.settings.dlq]
        used = self._platform.parallel(
            lambda name: self._queue(subscription, name).may_hold(subscription.id), others
        )
        found = list(compress(others, used))
        return self._subscriptions.change(
            subscription.id,
            lambda latest, _: replace(latest.with_earlier_dlqs(found), earlier_dlqs_known=True),
        )

    def _queue(self, subscription: Subscription, name: str) -> DeadLetterQueue:
        return DeadLetterQueue(self._platform, subscription.account_id, name)

    def _cursors_and_ends(
        self, subscription: Subscription, topic: Topic, entitled: bool
    ) -> list[tuple[Cursor, int]]:
        partitions = range(topic.partitions)
        cursors = self._cursors.of_subscription(subscription, partitions)
        heads = self._log.heads(topic.id, partitions)
        now = self._platform.clock.now()

        def as_next_pull_finds(partition: int) -> tuple[Cursor, int]:
            cursor, end = cursors[partition].cursor, heads[partition].end
            if not (subscription.pull and entitled) or cursor.committed >= end or cursor.held(now):
                return cursor, end
            earliest, end = self._reader.window(topic, partition)
            return caught_up(cursor, earliest, end, subscription.policy.max_backlog), end

        return self._platform.parallel(as_next_pull_finds, partitions)
