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

# When a lease that is given back ends. "Now" would lie ahead if the clock were then set back.
_LONG_AGO = 1.0


def _until(stores: Stores, seconds: int) -> float:
    return stores.now() + seconds if seconds else _LONG_AGO


@with_client_errors
def _settle(stores: Stores, subscription: Subscription, change: Callable[[], None]) -> None:
    stores.database.write(change, synced=False)
    stores.waiters.wake(subscription.id)


class PartitionLease(NamedTuple):
    stores: Stores
    subscription: Subscription
    partition: int
    id: str
    last_offset: int

    def ack(self, through_offset: int | None = None, *, keep_lease: bool = False) -> None:
        last, release_at = self._last(through_offset), None if keep_lease else _LONG_AGO
        self._move(lambda cursor: leasing.acknowledged(cursor, self.id, last, release_at))

    def nack(self, seconds: int, through_offset: int | None = None) -> None:
        last, until = self._last(through_offset), _until(self.stores, seconds)
        self._move(lambda c: leasing.held_until(leasing.tried_through(c, self.id, last), self.id, until))

    def extend(self, seconds: int) -> None:
        self.nack(seconds)

    def _last(self, through_offset: int | None) -> int:
        return self.last_offset if through_offset is None else through_offset

    def _move(self, move: Callable[[Cursor], Cursor]) -> None:
        stores, subscription = self.stores, self.subscription

        def change() -> None:
            partition = stores.log.partition(subscription.topic_id, self.partition)
            cursor = move(stores.subscriptions.cursor(subscription.id, partition))
            stores.subscriptions.move(subscription.id, partition, cursor)
            stores.log.evict(partition, stores.now())

        _settle(stores, subscription, change)


class LetterLease(NamedTuple):
    stores: Stores
    subscription: Subscription
    key: int
    id: str

    def ack(self, through_offset: int | None = None, *, keep_lease: bool = False) -> None:
        def change() -> None:
            holder = self.stores.dead_letters.holder(self.key)
            if holder == self.id:
                self.stores.dead_letters.remove_redriven(self.subscription.id, self.key, delivered=True)
            elif holder:
                raise LeaseLost

        _settle(self.stores, self.subscription, change)

    def nack(self, seconds: int, through_offset: int | None = None) -> None:
        def change() -> None:
            if self.stores.dead_letters.holder(self.key) != self.id:
                raise LeaseLost
            self.stores.dead_letters.hold(self.key, _until(self.stores, seconds))

        _settle(self.stores, self.subscription, change)

    def extend(self, seconds: int) -> None:
        self.nack(seconds)
