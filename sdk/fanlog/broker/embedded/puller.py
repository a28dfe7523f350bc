"""Handing a subscription's messages to competing consumers, one partition to each, as the service does."""

import threading
import time
from math import inf
from typing import NamedTuple

from fanlog.broker.backend import Fetched, PullOptions
from fanlog.broker.embedded import records
from fanlog.broker.embedded.leases import LetterLease, PartitionLease
from fanlog.broker.embedded.log import Partition
from fanlog.broker.embedded.stores import Stores
from fanlog.broker.embedded.subscriptions import Subscription
from fanlog_service.ids import random_hex
from fanlog_service.subscriptions import leasing
from fanlog_service.subscriptions.leasing import Cursor, Lease

# How often a waiting pull looks for what other processes have written.
POLL_SECONDS = 0.1
# In memory too, for a publish that Ctrl-C cut short between its commit and its wake-up.
MEMORY_POLL_SECONDS = 1
# A consumer that keeps up would otherwise pay for a pull and an ack with every message of a burst.
LINGER_SECONDS = 0.002
# What is read at a time when a filter may pass over most of it.
FILTERED_CHUNK = 100


class _Chunk(NamedTuple):
    partition: Partition
    stored: Cursor
    cursor: Cursor
    """Past what retention and overflow have taken, at the first of `docs`."""
    docs: list[bytes]


class _Look(NamedTuple):
    subscription: Subscription
    free_at: float
    """When a lease runs out, or now if there is something to take."""
    chunk: _Chunk | None = None
    redriven: bool = False
    must_evict: bool = False


class Pull:
    def __init__(self, stores: Stores, subscription_id: str, topic_name: str, options: PullOptions) -> None:
        self._stores = stores
        self._subscription_id = subscription_id
        self._topic_name = topic_name
        self._options = options

    def run(self, stop: threading.Event | None) -> Fetched:
        """One that may wait, and closely follows a short batch, first lets more messages gather."""
        lingering = self._stores.lingering
        left = lingering.pop(self._subscription_id, 0) - time.monotonic()
        if left > 0 and self._options.wait_seconds:
            time.sleep(left)
        fetched = self._wait_and_take(stop)
        if 0 < len(fetched.messages) < self._options.max_messages:
            lingering[self._subscription_id] = time.monotonic() + LINGER_SECONDS
        return fetched

    def _wait_and_take(self, stop: threading.Event | None) -> Fetched:
        stores = self._stores
        deadline = time.monotonic() + self._options.wait_seconds
        stores.sweep_if_due()
        fetched, look = self._take(stop)
        if fetched or not self._options.wait_seconds:
            return fetched or self._nothing()
        poll_seconds = POLL_SECONDS if stores.shared else MEMORY_POLL_SECONDS
        with stores.waiters.on(look.subscription.topic_id, self._subscription_id) as waiter:
            while True:
                fetched, look = self._take(stop)
                left = deadline - time.monotonic()
                if fetched or left <= 0 or (stop and stop.is_set()):
                    return fetched or self._nothing()
                waiter.wait(min(left, look.free_at - stores.now(), poll_seconds))

    def _take(self, stop: threading.Event | None) -> tuple[Fetched | None, _Look]:
        """Go on until there are messages to hand out, or nothing is left that could be."""
        database = self._stores.database
        while True:
            # Only a read, if it can be, so that an idle consumer holds up no other process.
            look = database.read(lambda: self._look(evict=False))
            if look.must_evict:
                look = database.write(lambda: self._look(evict=True), synced=False)
            if (stop and stop.is_set()) or not (look.redriven or look.chunk):
                return None, look
            if look.chunk:
                fetched = self._from_log(look.subscription, look.chunk)
            else:
                fetched = database.write(self._from_redriven)
            if fetched:
                return fetched, look

    def _look(self, *, evict: bool) -> _Look:
        stores, now = self._stores, self._stores.now()
        subscription = stores.subscriptions.get(self._subscription_id)
        letter_at = stores.dead_letters.redriven_free_at(subscription.id, now)
        if letter_at is not None and letter_at <= now:
            return _Look(subscription, now, redriven=True)
        behind = stores.subscriptions.behind(subscription.id)
        free = [each for each in behind if not each[1].held(now)]
        if not free:
            times = [cursor.lease.until for _, cursor in behind if cursor.lease]
            return _Look(subscription, min([*times, letter_at or inf]))
        # At random, so that no partition is starved and rivals seldom collide.
        number, cursor = stores.rng.choice(free)
        partition = stores.log.partition(subscription.topic_id, number)
        if evict:
            stores.log.evict(partition, now)
        elif stores.log.wants_eviction(partition, now):
            return _Look(subscription, now, must_evict=True)
        return _Look(subscription, now, self._chunk(subscription, partition, cursor))

    def _chunk(self, subscription: Subscription, partition: Partition, stored: Cursor) -> _Chunk:
        settings = subscription.settings
        cursor = leasing.caught_up(stored, partition.earliest, partition.end, settings.policy.max_backlog)
        limit = FILTERED_CHUNK if settings.filtered else self._options.max_messages
        return _Chunk(partition, stored, cursor, self._stores.log.read(partition, cursor.committed, limit))

    def _from_log(self, subscription: Subscription, chunk: _Chunk) -> Fetched | None:
        """Filters run outside any transaction, so a rival may have got in first."""
        stores, policy = self._stores, subscription.settings.policy
        chosen, exhausted, judged_to = self._choose(subscription, chunk)
        cursor = leasing.advanced(chunk.cursor, next(iter(chosen), judged_to))
        messages = [
            records.as_message(stored, self._topic_name, cursor.times_handed(offset) + 1)
            for offset, stored in chosen.items()
        ]
        skipped, lease_id = cursor.skipped, random_hex(stores.rng, 16)
        if chosen:
            until = stores.now() + self._options.ack_deadline_seconds
            cursor = leasing.leased(cursor, Lease(lease_id, until, judged_to, tuple(chosen)))
            if policy.at_most_once:
                cursor = leasing.acknowledged(cursor, lease_id, messages[-1].offset, None)

        def save() -> bool:
            if stores.subscriptions.cursor(subscription.id, chunk.partition) != chunk.stored:
                return False
            for doc, attempts in exhausted:
                stores.dead_letters.add(subscription, doc, attempts, stores.now())
            stores.subscriptions.move(subscription.id, chunk.partition, cursor)
            if cursor.committed > chunk.stored.committed:
                partition = stores.log.partition(subscription.topic_id, chunk.partition.number)
                stores.log.evict(partition, stores.now())
            return True

        # A power cut must not bring back what was handed out at most once.
        if not (stores.database.write(save, synced=policy.at_most_once) and messages):
            return None
        lease = PartitionLease(stores, subscription, chunk.partition.number, lease_id, messages[-1].offset)
        return Fetched(messages, None if policy.at_most_once else lease, skipped)

    def _choose(
        self, subscription: Subscription, chunk: _Chunk
    ) -> tuple[dict[int, records.Stored], list[tuple[bytes, int]], int]:
        """What to hand out, by offset; what was handed out too often; and the first offset left."""
        settings, cursor = subscription.settings, chunk.cursor
        filtered, most_deliveries = settings.filtered, settings.policy.max_deliveries
        chosen: dict[int, records.Stored] = {}
        exhausted: list[tuple[bytes, int]] = []
        room = self._options.max_messages
        for offset, doc in enumerate(chunk.docs, cursor.committed):
            stored = records.decode(doc)
            if filtered and not settings.admits(stored):
                continue
            if len(chosen) == room:
                return chosen, exhausted, offset
            if most_deliveries and (times := cursor.times_handed(offset)):
                if times >= most_deliveries:
                    exhausted.append((doc, times))
                    continue
                # Alone after a failure, so that a bad message does not use up its neighbours' deliveries.
                room = 1
            chosen[offset] = stored
        return chosen, exhausted, cursor.committed + len(chunk.docs)

    def _from_redriven(self) -> Fetched | None:
        stores, letters = self._stores, self._stores.dead_letters
        subscription, now = stores.subscriptions.get(self._subscription_id), stores.now()
        policy, letter = subscription.settings.policy, letters.next_redriven(subscription.id, now)
        if letter is None:
            return None
        if letter.handed >= (policy.max_deliveries or inf):
            letters.add(subscription, letter.doc, letter.handed, now)
            letters.remove_redriven(subscription.id, letter.key, delivered=False)
            return None
        messages = [records.as_message(records.decode(letter.doc), self._topic_name, letter.handed + 1)]
        if policy.at_most_once:
            letters.remove_redriven(subscription.id, letter.key, delivered=True)
            return Fetched(messages)
        lease = LetterLease(stores, subscription, letter.key, random_hex(stores.rng, 16))
        letters.lease(letter.key, lease.id, now + self._options.ack_deadline_seconds)
        return Fetched(messages, lease)

    def _nothing(self) -> Fetched:
        cursors = self._stores.database.read(
            lambda: self._stores.subscriptions.cursors(self._subscription_id)
        )
        # A partition's holder has been told already.
        return Fetched([], skipped=sum(each.skipped for each in cursors if not each.held(self._stores.now())))
