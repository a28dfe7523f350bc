"""Handing a pull subscription's messages to competing consumers, one partition to each."""

from itertools import compress
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from fanlog_service.deadletters.inbox import Inbox
from fanlog_service.deadletters.writer import DeadLetterWriter, FailedDelivery
from fanlog_service.filtering.budget import Budget
from fanlog_service.ids import random_hex
from fanlog_service.log.reader import LoggedMessage, LogReader
from fanlog_service.messages.model import MessageView, message_fields
from fanlog_service.platform import Platform
from fanlog_service.pull.partitions import PartitionView
from fanlog_service.queues.envelope import Delivery
from fanlog_service.queues.states import DeliveryState
from fanlog_service.subscriptions import leasing
from fanlog_service.subscriptions.cursors import CursorStore, StoredCursor
from fanlog_service.subscriptions.events import LifecycleEvents
from fanlog_service.subscriptions.filter_history import FilterHistory
from fanlog_service.subscriptions.leasing import Cursor, Lease
from fanlog_service.subscriptions.matching import AppliedFilter
from fanlog_service.subscriptions.model import Subscription
from fanlog_service.subscriptions.store import SubscriptionStore
from fanlog_service.topics.model import Topic
from fanlog_service.web.paging import within_page_bytes

# What one pull reads at a time when a filter may pass over most of it, and for how long it goes on.
FILTERED_CHUNK = 200
SEARCH_SECONDS = 4
INBOX_LOOKAHEAD = 10


class PulledMessage(MessageView, kw_only=True):
    deliveries: int


class AckToken(msgspec.Struct, frozen=True, array_like=True):
    """What an ack token holds."""

    epoch: int
    partition: int
    lease_id: str
    first: int
    last: int
    letter_id: str | None = None
    """Set for a redriven dead letter, which is leased by itself."""


class PullResult(NamedTuple):
    messages: list[PulledMessage]
    token: AckToken | None
    skipped: int


class PullOptions(NamedTuple):
    subscription: Subscription
    topic: Topic
    max_messages: int
    lease_seconds: int


class Puller:
    def __init__(self, platform: Platform, reader: LogReader) -> None:
        self._platform = platform
        self._reader = reader
        self._cursors = CursorStore(platform)
        self._filters = FilterHistory(platform)
        self._inbox = Inbox(platform)
        self._dead_letters = DeadLetterWriter(platform)
        self._events = LifecycleEvents(platform)
        self._subscriptions = SubscriptionStore(platform)

    def pull(self, options: PullOptions, view: PartitionView) -> PullResult:
        """Look once, without waiting. An empty result still tells what was skipped."""
        if redriven := self._from_inbox(options):
            return redriven
        subscription, clock = options.subscription, self._platform.clock
        partitions = list(range(options.topic.partitions))
        view.refresh(subscription, options.topic)
        cursors = view.cursors
        # In random order, so that no partition is starved and rivals seldom collide.
        self._platform.rng.shuffle(partitions)
        stop_at = clock.now() + SEARCH_SECONDS
        skipped = 0
        for partition in partitions:
            cursor = cursors[partition].cursor
            if cursor.held(clock.now()) or cursor.epoch != subscription.start.epoch:
                continue
            if cursor.committed >= view.ends[partition] or clock.now() > stop_at:
                skipped += cursor.skipped
                continue
            result = self._from_partition(options, partition, cursors[partition], stop_at)
            if result.messages:
                return result
            skipped += result.skipped
        return PullResult([], None, skipped)

    def apply_overflow(self, subscription: Subscription, topic: Topic) -> None:
        """Store what `maxBacklog` has dropped so far, which a looser bound would otherwise bring back."""
        cursors = self._cursors.of_subscription(subscription, range(topic.partitions))
        now = self._platform.clock.now()
        free = [partition for partition, stored in cursors.items() if not stored.cursor.held(now)]
        for partition, window in self._reader.windows(topic, free).items():
            stored = cursors[partition]
            cursor = leasing.caught_up(stored.cursor, *window, subscription.policy.max_backlog)
            self._save(subscription, stored, cursor)

    def _from_partition(
        self, options: PullOptions, partition: int, stored: StoredCursor, stop_at: float
    ) -> PullResult:
        subscription = options.subscription
        earliest, end = self._reader.window(options.topic, partition)
        if self._is_outdated(options):
            return PullResult([], None, 0)
        cursor = leasing.caught_up(stored.cursor, earliest, end, subscription.policy.max_backlog)
        applied = AppliedFilter(subscription, self._filters)
        not_before = subscription.start.not_before
        length = FILTERED_CHUNK if subscription.settings.filtered else options.max_messages
        result = PullResult([], None, 0)
        while cursor.committed < end and not result.messages:
            chunk = self._reader.read(
                options.topic, partition, range(cursor.committed, min(end, cursor.committed + length))
            )
            cursor = leasing.skipped_to(cursor, chunk.start)
            # A budget for each chunk, so that the clock is looked at between costly matches.
            wanted = applied.wanted((logged.message for logged in chunk.logged), Budget())
            judged_to = chunk.start + len(wanted)
            own = [x for x in compress(chunk.logged, wanted) if x.message.published_at >= not_before]
            matching = self._without_exhausted(subscription, cursor, own)
            cursor = leasing.advanced(cursor, matching[0].offset if matching else judged_to)
            if matching:
                cursor, result = self._hand_out(options, partition, cursor, matching, judged_to)
            if self._platform.clock.now() > stop_at:
                break
        if not self._save(subscription, stored, cursor):
            return PullResult([], None, 0)
        return result if result.messages else PullResult([], None, cursor.skipped)

    def _save(self, subscription: Subscription, stored: StoredCursor, cursor: Cursor) -> bool:
        saved = self._cursors.save(stored, cursor) is not None
        dropped = saved and cursor.dropped > stored.cursor.dropped
        if dropped and subscription.settings.events_topic_id != subscription.topic_id:
            self._events.emit(subscription, "subscription.dropped", "retentionOrOverflow")
        return saved

    def _is_outdated(self, options: PullOptions) -> bool:
        """Asked once the log's end is known, so that no message is judged by a filter older than itself."""
        subscription, topic = self._subscriptions.with_topic(options.subscription.id)
        return subscription != options.subscription or not subscription.entitled(topic)

    def _without_exhausted(
        self, subscription: Subscription, cursor: Cursor, matching: list[LoggedMessage]
    ) -> list[LoggedMessage]:
        """Dead-letter what has been handed out too often. That is always a prefix of `matching`."""
        limit = subscription.policy.max_deliveries
        exhausted = [logged for logged in matching if limit and cursor.times_handed(logged.offset) >= limit]
        run = f"epoch{cursor.epoch}"
        self._give_up(
            subscription, [(Delivery(x.message, run), cursor.times_handed(x.offset)) for x in exhausted]
        )
        return matching[len(exhausted) :]

    def _hand_out(
        self,
        options: PullOptions,
        partition: int,
        cursor: Cursor,
        matching: list[LoggedMessage],
        judged_to: int,
    ) -> tuple[Cursor, PullResult]:
        policy = options.subscription.policy
        # One at a time after a failure, so that a bad message does not use up its neighbours' deliveries.
        alone = policy.max_deliveries and cursor.times_handed(matching[0].offset)
        messages = within_page_bytes(
            PulledMessage(deliveries=cursor.times_handed(offset) + 1, **message_fields(message))
            for offset, _, message in matching[: 1 if alone else options.max_messages]
        )
        offsets = tuple(logged.offset for logged in matching[: len(messages)])
        end = matching[len(messages)].offset if len(messages) < len(matching) else judged_to
        lease = replace(self._new_lease(options), end=end, offsets=offsets)
        result = PullResult(
            messages, AckToken(cursor.epoch, partition, lease.id, offsets[0], offsets[-1]), cursor.skipped
        )
        cursor = leasing.leased(cursor, lease)
        if policy.at_most_once:
            cursor = leasing.acknowledged(cursor, lease.id, offsets[-1], None)
        return cursor, result

    def _from_inbox(self, options: PullOptions) -> PullResult | None:
        subscription, policy = options.subscription, options.subscription.policy
        for stored in self._inbox.oldest(subscription.id, INBOX_LOOKAHEAD):
            letter = stored.letter
            if letter.lease and letter.lease.until > self._platform.clock.now():
                continue
            if policy.max_deliveries and letter.times_handed >= policy.max_deliveries:
                self._give_up(subscription, [(letter.delivery, letter.times_handed)])
                self._inbox.remove(stored)
                continue
            lease = self._new_lease(options)
            handed = replace(letter, times_handed=letter.times_handed + 1, lease=lease)
            if self._inbox.remove(stored) if policy.at_most_once else self._inbox.save(stored, handed):
                message = letter.delivery.message
                partition, offset = (
                    (message.place.partition, message.place.offset) if message.place else (0, 0)
                )
                view = PulledMessage(deliveries=handed.times_handed, **message_fields(message))
                token = AckToken(subscription.start.epoch, partition, lease.id, offset, offset, stored.key.sk)
                return PullResult([view], token, 0)
        return None

    def _give_up(self, subscription: Subscription, exhausted: list[tuple[Delivery, int]]) -> None:
        now = self._platform.clock.now()
        failed = [
            FailedDelivery(d, "maxDeliveries", DeliveryState("deadLettered", now, times))
            for d, times in exhausted
        ]
        self._dead_letters.write(subscription, failed)

    def _new_lease(self, options: PullOptions) -> Lease:
        return Lease(random_hex(self._platform.rng, 16), self._platform.clock.now() + options.lease_seconds)
