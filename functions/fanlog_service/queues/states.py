"""Delivery states: the records from which attempts are counted. SQS's receive count also counts throttles."""

from collections.abc import Callable, Iterable, Mapping
from typing import Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from fanlog_service.aws.items import Key
from fanlog_service.aws.table import When, Write
from fanlog_service.clock import DAY
from fanlog_service.ids import random_hex
from fanlog_service.platform import Platform
from fanlog_service.queues import run_names
from fanlog_service.queues.attempts import Attempt
from fanlog_service.queues.envelope import Delivery
from fanlog_service.subscriptions.model import Subscription
from fanlog_service.topology import DELIVERIES_TABLE

# Longer than a message can stay in a queue.
KEEP_SECONDS = 15 * DAY
_ENDED = ("delivered", "deadLettered", "resent")


class DeliveryState(Struct, frozen=True):
    """One run of one message at one subscription. The usual prompt first success leaves none."""

    status: Literal["sending", "retrying", "delivered", "deadLettered", "dropped", "resent", "asked"] = (
        msgspec.field(name="state")
    )
    """`resent` ends a run that a resend has replaced. `asked` stands for an untried resend or redrive."""
    updated_at: float
    count: int = 0
    attempts: tuple[Attempt, ...] = ()
    """The latest of the `count` that were made."""
    next_attempt_at: float | None = None
    epoch: int = 0
    """That of its delivery, by which a seek can void it."""
    letter: tuple[str, str] | None = None
    """The queue and the id of its dead letter."""
    receipt_handle: str | None = None
    """That of a retry with long to wait, by which a resend can take it out of the queue."""

    @property
    def last_error(self) -> str | None:
        return self.attempts[-1].error if self.attempts else None


def is_finished(subscription: Subscription, delivery: Delivery, state: DeliveryState | None) -> bool:
    """Whether a queued message is only a leftover, of a seek or of a run that has ended."""
    return delivery.is_void(subscription) or bool(state and state.status in _ENDED)


def untried_resend(runs: Mapping[str, DeliveryState]) -> DeliveryState | None:
    asked = (
        state
        for run, state in runs.items()
        if state.status == "asked" and run_names.asked_for(run) not in runs
    )
    return max(asked, key=lambda state: state.updated_at, default=None)


_decode = msgspec.msgpack.Decoder(DeliveryState).decode


def _partition(subscription_id: str, message_id: str) -> str:
    return f"TRAIL#{subscription_id}#{message_id}"


def _key(subscription_id: str, delivery: Delivery) -> Key:
    return Key(_partition(subscription_id, delivery.message.id), f"RUN#{delivery.run}")


def _values(state: DeliveryState) -> dict[str, object]:
    return {"doc": msgspec.msgpack.encode(state), "ttl": int(state.updated_at + KEEP_SECONDS)}


class DeliveryStateStore:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._table = platform.table(DELIVERIES_TABLE)

    def get_many(self, subscription_id: str, deliveries: Iterable[Delivery]) -> dict[Delivery, DeliveryState]:
        keys = {delivery: _key(subscription_id, delivery) for delivery in deliveries}
        items = self._table.get_many(keys.values())
        return {delivery: _decode(items[key]["doc"]) for delivery, key in keys.items() if key in items}

    def of_message(self, subscription_id: str, message_id: str) -> dict[str, DeliveryState]:
        """By run, the latest last."""
        items = self._table.query(_partition(subscription_id, message_id))
        runs = ((item["sk"].removeprefix("RUN#"), _decode(item["doc"])) for item in items)
        return dict(sorted(runs, key=lambda run: run[1].updated_at))

    def save(self, subscription_id: str, states: Mapping[Delivery, DeliveryState]) -> None:
        self._table.write_each(
            self._table.put(_key(subscription_id, delivery), _values(state))
            for delivery, state in states.items()
        )

    def note_resend(self, subscription_id: str, queued: Delivery) -> None:
        self._table.write_each([self.noting_queued(subscription_id, queued)])

    def noting_queued(self, subscription_id: str, queued: Delivery) -> Write:
        """For a resend or a redrive, which would otherwise have no record until it is tried."""
        asked = DeliveryState("asked", self._platform.clock.now(), epoch=queued.epoch)
        key = _key(subscription_id, replace(queued, run=run_names.asking_for(queued.run)))
        return self._table.put(key, _values(asked))

    def revise(
        self, subscription_id: str, message_id: str, change: Callable[[str, DeliveryState], DeliveryState]
    ) -> list[DeliveryState]:
        """Change each run's state, unless it moves meanwhile. Returns those that changed, as they were."""
        changed = []
        for item in list(self._table.query(_partition(subscription_id, message_id))):
            old = _decode(item["doc"])
            new = change(item["sk"].removeprefix("RUN#"), old)
            if new == old:
                continue
            as_read = When("#doc = :read", {":read": item["doc"]})
            if self._table.try_write(self._table.update(Key.of(item), assign=_values(new), when=as_read)):
                changed.append(old)
        return changed

    def erase(self, subscription_id: str, message_id: str) -> None:
        self._table.erase_partition(_partition(subscription_id, message_id))

    def lock_letter(self, subscription_id: str, delivery: Delivery) -> bool:
        """A redrive that crashed after sending leaves its letter for the next, which sends it as another
        run. Of an at-most-once message's copies, only the first to come may go on."""
        if delivery.letter is None:
            return True
        now, key = self._platform.clock.now(), Key(f"REDRIVING#{subscription_id}#{delivery.letter}")
        return self._table.try_lock(key, delivery.run, now, {"ttl": int(now + KEEP_SECONDS)})

    def lock(self, subscription_id: str, delivery: Delivery) -> bool:
        """Take the only right to send an at-most-once message. It never expires."""
        holder, now = random_hex(self._platform.rng, 16), self._platform.clock.now()
        state = DeliveryState("sending", now, epoch=delivery.epoch)
        return self._table.try_lock(_key(subscription_id, delivery), holder, now, _values(state))

    def unlock(self, subscription_id: str, delivery: Delivery) -> None:
        """For the lock's holder, once it is certain that nothing was sent."""
        self._table.write(self._table.delete(_key(subscription_id, delivery)))
