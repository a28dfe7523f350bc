"""Acknowledging, giving back and extending what a pull handed out.

None of it waits for the disk: if a power cut undoes it, the messages only come again.
"""

from collections.abc import Callable
from typing import NamedTuple

from fanlog.broker.embedded.requests import with_client_errors
from fanlog.broker.embedded.stores import Stores
from fanlog.broker.embedded.subscriptions import Subscription
from fanlog_service.subscriptions import leasing
from fanlog_service.subscriptions.leasing import Cursor, LeaseLost


class PartitionLease(NamedTuple):
    stores: Stores
    subscription: Subscription
    partition: int
    id: str
    last_offset: int

    def ack(self, through_offset: int | None = None, *, keep_lease: bool = False) -> None:
        last, release_at = self._last(through_offset), None if keep_lease else self.stores.now()
        self._move(lambda cursor: leasing.acknowledged(cursor, self.id, last, release_at))

    def nack(self, seconds: int, through_offset: int | None = None) -> None:
        last, until = self._last(through_offset), self.stores.now() + seconds
        self._move(lambda c: leasing.held_until(leasing.tried_through(c, self.id, last), self.id, until))

    def extend(self, seconds: int) -> None:
        self.nack(seconds)

    def _last(self, through_offset: int | None) -> int:
        return self.last_offset if through_offset is None else through_offset

    @with_client_errors
    def _move(self, move: Callable[[Cursor], Cursor]) -> None:
        stores, subscription = self.stores, self.subscription
        with stores.database.writing(synced=False):
            partition = stores.log.partition(subscription.topic_id, self.partition)
            cursor = move(stores.subscriptions.cursor(subscription.id, partition))
            stores.subscriptions.move(subscription.id, partition, cursor)
            stores.log.evict(partition, stores.now())
        stores.waiters.wake(subscription.id)


class LetterLease(NamedTuple):
    stores: Stores
    subscription: Subscription
    key: int
    id: str

    @with_client_errors
    def ack(self, through_offset: int | None = None, *, keep_lease: bool = False) -> None:
        letters = self.stores.dead_letters
        with self.stores.database.writing(synced=False):
            holder = letters.holder(self.key)
            if holder == self.id:
                letters.remove_redriven(self.subscription.id, self.key, delivered=True)
            elif holder:
                raise LeaseLost

    @with_client_errors
    def nack(self, seconds: int, through_offset: int | None = None) -> None:
        with self.stores.database.writing(synced=False):
            if self.stores.dead_letters.holder(self.key) != self.id:
                raise LeaseLost
            self.stores.dead_letters.hold(self.key, self.stores.now() + seconds)
        self.stores.waiters.wake(self.subscription.id)

    def extend(self, seconds: int) -> None:
        self.nack(seconds)
