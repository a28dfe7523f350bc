"""What a consumer does with its lease: ack, nack or extend."""

from collections.abc import Callable

from msgspec.structs import replace

from fanlog_service.aws.table import MAX_TRIES
from fanlog_service.deadletters.inbox import Inbox, StoredReturn
from fanlog_service.errors import Invalid, Throttled
from fanlog_service.platform import Platform
from fanlog_service.pull.puller import Receipt
from fanlog_service.queues.counters import CounterStore, Counts
from fanlog_service.queues.states import Trail, TrailStore
from fanlog_service.subscriptions import leasing
from fanlog_service.subscriptions.cursors import CursorStore
from fanlog_service.subscriptions.leasing import Cursor, Lease, LeaseLost
from fanlog_service.subscriptions.model import Subscription


class Settler:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._cursors = CursorStore(platform)
        self._inbox = Inbox(platform)

    def ack(
        self, subscription: Subscription, receipt: Receipt, through: int | None, keep_lease: bool
    ) -> None:
        last = _last_meant(receipt, through)
        now = self._platform.clock.now()
        if receipt.letter_id is None:
            release_at = None if keep_lease else now
            self._move(
                subscription, receipt, lambda c: leasing.acknowledged(c, receipt.lease_id, last, release_at)
            )
        elif stored := self._own_return(subscription, receipt.letter_id, receipt):
            returned = stored.returned
            trail = Trail("delivered", now, returned.times_handed)
            TrailStore(self._platform).save(subscription.id, {returned.delivery: trail})
            if self._inbox.remove(stored):
                CounterStore(self._platform).add(subscription.id, Counts(delivered=1))

    def hold(self, subscription: Subscription, receipt: Receipt, seconds: int, through: int | None) -> None:
        last = _last_meant(receipt, through)
        if subscription.policy.at_most_once:
            # The pull itself committed these messages, so there is nothing to hold or give back.
            return
        until = self._platform.clock.now() + seconds
        if receipt.letter_id is None:
            lease_id = receipt.lease_id
            self._move(
                subscription,
                receipt,
                lambda c: leasing.held_until(leasing.tried_through(c, lease_id, last), lease_id, until),
            )
            return
        stored = self._own_return(subscription, receipt.letter_id, receipt)
        if not (
            stored
            and self._inbox.save(stored, replace(stored.returned, lease=Lease(receipt.lease_id, until)))
        ):
            raise LeaseLost

    def _move(self, subscription: Subscription, receipt: Receipt, move: Callable[[Cursor], Cursor]) -> None:
        for attempt in range(MAX_TRIES):
            stored = self._cursors.of_subscription(subscription, [receipt.partition])[receipt.partition]
            if stored.cursor.epoch != receipt.epoch:
                raise LeaseLost
            if self._cursors.save(stored, move(stored.cursor)):
                return
            self._platform.pause(attempt)
        raise Throttled("the partition's cursor kept changing")

    def _own_return(
        self, subscription: Subscription, letter_id: str, receipt: Receipt
    ) -> StoredReturn | None:
        stored = self._inbox.get(subscription.id, letter_id)
        if stored and not (stored.returned.lease and stored.returned.lease.id == receipt.lease_id):
            raise LeaseLost
        return stored


def _last_meant(receipt: Receipt, through: int | None) -> int:
    last = receipt.last if through is None else through
    if not receipt.first <= last <= receipt.last:
        raise Invalid(f"throughOffset: this pull gave offsets {receipt.first} to {receipt.last}")
    return last
