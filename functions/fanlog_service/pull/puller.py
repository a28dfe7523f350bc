"""Handing a pull subscription's messages to competing consumers, one partition to each."""

from collections.abc import Callable
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from fanlog_service.deadletters.filing import Casualty, Filer
from fanlog_service.deadletters.inbox import Inbox
from fanlog_service.ids import random_hex
from fanlog_service.log.reader import Logged, LogReader
from fanlog_service.log.store import LogStore
from fanlog_service.messages.model import Message, MessageView, message_fields
from fanlog_service.platform import Platform
from fanlog_service.queues.envelope import Delivery
from fanlog_service.queues.states import Trail
from fanlog_service.subscriptions import leasing
from fanlog_service.subscriptions.cursors import CursorStore, StoredCursor
from fanlog_service.subscriptions.events import Events
from fanlog_service.subscriptions.leasing import Cursor, Lease
from fanlog_service.subscriptions.model import Subscription
from fanlog_service.subscriptions.roster import filter_of
from fanlog_service.subscriptions.store import SubscriptionStore
from fanlog_service.topics.model import Topic
from fanlog_service.web.paging import within_page_bytes

# What one pull reads at a time when a filter may pass over most of it, and for how long it goes on.
FILTERED_RUN = 200
SEARCH_SECONDS = 4
INBOX_LOOKAHEAD = 10


class PulledMessage(MessageView, kw_only=True):
    deliveries: int


class Receipt(msgspec.Struct, frozen=True, array_like=True):
    """What an ack token holds."""

    epoch: int
    partition: int
    lease_id: str
    first: int
    last: int
    letter_id: str | None = None
    """Set for a redriven dead letter, which is leased by itself."""


class Handout(NamedTuple):
    messages: list[PulledMessage]
    receipt: Receipt | None
    skipped: int


class Ask(NamedTuple):
    subscription: Subscription
    topic: Topic
    max_messages: int
    lease_seconds: int


class Puller:
    def __init__(self, platform: Platform, reader: LogReader) -> None:
        self._platform = platform
        self._reader = reader
        self._log = LogStore(platform)
        self._cursors = CursorStore(platform)
        self._inbox = Inbox(platform)
        self._filer = Filer(platform)
        self._events = Events(platform)
        self._subscriptions = SubscriptionStore(platform)

    def pull(self, ask: Ask) -> Handout:
        """Look once, without waiting. An empty handout still tells what was skipped."""
        if returned := self._from_inbox(ask):
            return returned
        subscription, clock = ask.subscription, self._platform.clock
        partitions = list(range(ask.topic.partitions))
        cursors = self._cursors.of_subscription(subscription, partitions)
        heads = self._log.heads(ask.topic.id, partitions)
        # In random order, so that no partition is starved and rivals seldom collide.
        self._platform.rng.shuffle(partitions)
        stop_at = clock.now() + SEARCH_SECONDS
        skipped = 0
        for partition in partitions:
            cursor = cursors[partition].cursor
            if cursor.held(clock.now()) or cursor.epoch != subscription.epoch:
                continue
            if cursor.committed >= heads[partition].end or clock.now() > stop_at:
                skipped += cursor.skipped
                continue
            handout = self._from_partition(ask, partition, cursors[partition], stop_at)
            if handout.messages:
                return handout
            skipped += handout.skipped
        return Handout([], None, skipped)

    def apply_overflow(self, subscription: Subscription, topic: Topic) -> None:
        """Store what `maxBacklog` has dropped so far, which a looser bound would otherwise bring back."""
        cursors = self._cursors.of_subscription(subscription, range(topic.partitions))
        now = self._platform.clock.now()
        free = [partition for partition, stored in cursors.items() if not stored.cursor.held(now)]
        for partition, window in self._reader.windows(topic, free).items():
            stored = cursors[partition]
            cursor = leasing.caught_up(stored.cursor, *window, subscription.policy.max_backlog)
            self._save(subscription, stored, cursor)

    def _from_partition(self, ask: Ask, partition: int, stored: StoredCursor, stop_at: float) -> Handout:
        subscription = ask.subscription
        earliest, end = self._reader.window(ask.topic, partition)
        if self._is_outdated(ask):
            return Handout([], None, 0)
        cursor = leasing.caught_up(stored.cursor, earliest, end, subscription.policy.max_backlog)
        wanted = _wanted_by(subscription)
        length = FILTERED_RUN if subscription.filter_policy else ask.max_messages
        handout = Handout([], None, 0)
        while cursor.committed < end and not handout.messages:
            run = self._reader.read(
                ask.topic, partition, range(cursor.committed, min(end, cursor.committed + length))
            )
            cursor = leasing.skipped_to(cursor, run.start)
            matching = self._without_spent(subscription, cursor, [x for x in run.logged if wanted(x.message)])
            cursor = leasing.advanced(cursor, matching[0].offset if matching else run.end)
            if matching:
                cursor, handout = self._hand_out(ask, partition, cursor, matching, run.end)
            if self._platform.clock.now() > stop_at:
                break
        if not self._save(subscription, stored, cursor):
            return Handout([], None, 0)
        return handout if handout.messages else Handout([], None, cursor.skipped)

    def _save(self, subscription: Subscription, stored: StoredCursor, cursor: Cursor) -> bool:
        saved = self._cursors.save(stored, cursor)
        dropped = saved and cursor.dropped > stored.cursor.dropped
        if dropped and subscription.events_topic_id != subscription.topic_id:
            self._events.emit(subscription, "subscription.dropped", "retentionOrOverflow")
        return saved

    def _is_outdated(self, ask: Ask) -> bool:
        """Asked once the log's end is known, so that no message is judged by a filter older than itself."""
        account_id = ask.subscription.account_id
        subscription, topic = self._subscriptions.owned(ask.subscription.id, account_id)
        return subscription != ask.subscription or not topic.allows(account_id, "subscribe")

    def _without_spent(
        self, subscription: Subscription, cursor: Cursor, matching: list[Logged]
    ) -> list[Logged]:
        """Dead-letter what has been handed out too often. Earlier offsets have had at least as many turns."""
        limit = subscription.policy.max_deliveries
        spent = [logged for logged in matching if limit and cursor.times_handed(logged.offset) >= limit]
        run = f"epoch{cursor.epoch}"
        self._give_up(
            subscription, [(Delivery(x.message, run), cursor.times_handed(x.offset)) for x in spent]
        )
        return matching[len(spent) :]

    def _hand_out(
        self, ask: Ask, partition: int, cursor: Cursor, matching: list[Logged], run_end: int
    ) -> tuple[Cursor, Handout]:
        policy = ask.subscription.policy
        # One at a time after a failure, so that a bad message does not use up its neighbours' turns.
        alone = policy.max_deliveries and cursor.times_handed(matching[0].offset)
        messages = within_page_bytes(
            PulledMessage(deliveries=cursor.times_handed(offset) + 1, **message_fields(message))
            for offset, _, message in matching[: 1 if alone else ask.max_messages]
        )
        offsets = tuple(logged.offset for logged in matching[: len(messages)])
        end = matching[len(messages)].offset if len(messages) < len(matching) else run_end
        lease = replace(self._new_lease(ask), end=end, offsets=offsets)
        handout = Handout(
            messages, Receipt(cursor.epoch, partition, lease.id, offsets[0], offsets[-1]), cursor.skipped
        )
        cursor = leasing.leased(cursor, lease)
        if policy.at_most_once:
            cursor = leasing.acknowledged(cursor, lease.id, offsets[-1], None)
        return cursor, handout

    def _from_inbox(self, ask: Ask) -> Handout | None:
        subscription, policy = ask.subscription, ask.subscription.policy
        for stored in self._inbox.oldest(subscription.id, INBOX_LOOKAHEAD):
            returned = stored.returned
            if returned.lease and returned.lease.until > self._platform.clock.now():
                continue
            if policy.max_deliveries and returned.times_handed >= policy.max_deliveries:
                self._give_up(subscription, [(returned.delivery, returned.times_handed)])
                self._inbox.remove(stored)
                continue
            lease = self._new_lease(ask)
            handed = replace(returned, times_handed=returned.times_handed + 1, lease=lease)
            if self._inbox.remove(stored) if policy.at_most_once else self._inbox.save(stored, handed):
                message = returned.delivery.message
                partition, offset = (
                    (message.place.partition, message.place.offset) if message.place else (0, 0)
                )
                view = PulledMessage(deliveries=handed.times_handed, **message_fields(message))
                receipt = Receipt(subscription.epoch, partition, lease.id, offset, offset, stored.key.sk)
                return Handout([view], receipt, 0)
        return None

    def _give_up(self, subscription: Subscription, spent: list[tuple[Delivery, int]]) -> None:
        now = self._platform.clock.now()
        casualties = [Casualty(d, "maxDeliveries", Trail("deadLettered", now, times)) for d, times in spent]
        self._filer.file(subscription, casualties)

    def _new_lease(self, ask: Ask) -> Lease:
        return Lease(random_hex(self._platform.rng, 16), self._platform.clock.now() + ask.lease_seconds)


def _wanted_by(subscription: Subscription) -> Callable[[Message], bool]:
    matches = filter_of(subscription)
    return lambda message: message.published_at >= subscription.not_before and matches(message)
