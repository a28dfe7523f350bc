"""What a consumer does with its lease: ack, nack or extend."""

from collections.abc import Callable

from msgspec.structs import replace

from fanlog_service.aws.table import MAX_TRIES
from fanlog_service.deadletters.inbox import Inbox, StoredLetter
from fanlog_service.errors import Invalid, Throttled
from fanlog_service.platform import Platform
from fanlog_service.pull.puller import AckToken
from fanlog_service.queues.counters import CounterStore, Counts
from fanlog_service.queues.states import DeliveryState, DeliveryStateStore
from fanlog_service.subscriptions import leasing
from fanlog_service.subscriptions.cursors import CursorStore
from fanlog_service.subscriptions.leasing import Cursor, Lease, LeaseLost
from fanlog_service.subscriptions.model import Subscription


class Acknowledger:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._cursors = CursorStore(platform)
        self._inbox = Inbox(platform)

    def ack(self, subscription: Subscription, token: AckToken, through: int | None, keep_lease: bool) -> None:
        last = _last_meant(token, through)
        now = self._platform.clock.now()
        if token.letter_id is None:
            release_at = None if keep_lease else now
            self._move(
                subscription, token, lambda c: leasing.acknowledged(c, token.lease_id, last, release_at)
            )
        elif stored := self._leased_letter(subscription, token.letter_id, token):
            letter = stored.letter
            state = DeliveryState("delivered", now, letter.times_handed)
            DeliveryStateStore(self._platform).save(subscription.id, {letter.delivery: state})
            if self._inbox.remove(stored):
                CounterStore(self._platform).add(subscription.id, Counts(delivered=1))

    def hold(self, subscription: Subscription, token: AckToken, seconds: int, through: int | None) -> None:
        last = _last_meant(token, through)
        if subscription.policy.at_most_once:
            # The pull itself committed these messages, so there is nothing to hold or give back.
            return
        until = self._platform.clock.now() + seconds
        if token.letter_id is None:
            lease_id = token.lease_id
            self._move(
                subscription,
                token,
                lambda c: leasing.held_until(leasing.tried_through(c, lease_id, last), lease_id, until),
            )
            return
        stored = self._leased_letter(subscription, token.letter_id, token)
        if not (
            stored and self._inbox.save(stored, replace(stored.letter, lease=Lease(token.lease_id, until)))
        ):
            raise LeaseLost

    def _move(self, subscription: Subscription, token: AckToken, move: Callable[[Cursor], Cursor]) -> None:
        for attempt in range(MAX_TRIES):
            stored = self._cursors.of_subscription(subscription, [token.partition])[token.partition]
            if stored.cursor.epoch != token.epoch:
                raise LeaseLost
            if self._cursors.save(stored, move(stored.cursor)):
                return
            self._platform.pause(attempt)
        raise Throttled("the partition's cursor kept changing")

    def _leased_letter(
        self, subscription: Subscription, letter_id: str, token: AckToken
    ) -> StoredLetter | None:
        stored = self._inbox.get(subscription.id, letter_id)
        if stored and not (stored.letter.lease and stored.letter.lease.id == token.lease_id):
            raise LeaseLost
        return stored


def _last_meant(token: AckToken, through: int | None) -> int:
    last = token.last if through is None else through
    if not token.first <= last <= token.last:
        raise Invalid(f"throughOffset: this pull gave offsets {token.first} to {token.last}")
    return last
