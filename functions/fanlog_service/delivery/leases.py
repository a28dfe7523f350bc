"""The lease, which lets one invocation at a time send for a subscription that no mapping serves alone."""

from collections.abc import Mapping
from typing import NamedTuple

import msgspec

from fanlog_service.aws.clients import Incomplete
from fanlog_service.aws.items import Key
from fanlog_service.aws.table import MAX_TRIES, When, Write
from fanlog_service.delivery.schedule import Schedule
from fanlog_service.ids import random_hex
from fanlog_service.platform import Platform
from fanlog_service.queues.states import KEEP_SECONDS
from fanlog_service.topology import DELIVERIES_TABLE


class Lease(NamedTuple):
    subscription_id: str
    holder: str
    calls: int
    """How often the lease has ever been asked for, whether or not it was free."""
    caught_up: bool
    """Whether earlier holders have answered all the calls before this one."""
    schedule: Schedule


def _key(subscription_id: str) -> Key:
    return Key(f"TURN#{subscription_id}")


class LeaseStore:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._table = platform.table(DELIVERIES_TABLE)

    def try_take(self, subscription_id: str, expires: float) -> Lease | None:
        holder, now = random_hex(self._platform.rng, 16), self._platform.clock.now()
        # The holder itself passes, because botocore repeats a write whose reply was lost.
        free = When(
            "attribute_not_exists(pk) OR #holder = :holder OR #expires < :now",
            {":holder": holder, ":now": now},
        )
        values = {"holder": holder, "expires": expires, "ttl": int(now + KEEP_SECONDS)}
        item = self._table.try_update(
            self._table.update(_key(subscription_id), assign=values, add={"calls": 1}, when=free)
        )
        if item is None:
            return None
        schedule = msgspec.msgpack.decode(item["doc"], type=Schedule) if "doc" in item else Schedule()
        return Lease(
            subscription_id, holder, item["calls"], item["calls"] == item.get("answered", 0) + 1, schedule
        )

    def take_or_notify(self, subscription_id: str, expires: float) -> Lease | None:
        """None if it is held. Its holder will then learn, as it lets go, that there was another call."""
        for _ in range(MAX_TRIES):
            if lease := self.try_take(subscription_id, expires):
                return lease
            held = When("expires >= :now", {":now": self._platform.clock.now()})
            if self._table.try_write(self._table.update(_key(subscription_id), add={"calls": 1}, when=held)):
                return None
        raise Incomplete(f"the lease of {subscription_id} kept changing hands")

    def release(self, lease: Lease, schedule: Schedule) -> bool:
        """Say whether there was another call while it was held."""
        values = {"expires": 0, "answered": lease.calls, "doc": msgspec.msgpack.encode(schedule)}
        item = self._table.try_update(self._updating(lease, values))
        return item is not None and item["calls"] != lease.calls

    def give_back(self, lease: Lease) -> None:
        """For a holder that answers no call, and leaves that to the next."""
        self._table.try_write(self._updating(lease, {"expires": 0}))

    def is_held(self, subscription_id: str) -> bool:
        item = self._table.get(_key(subscription_id))
        return item is not None and item["expires"] >= self._platform.clock.now()

    def erase(self, subscription_ids: list[str]) -> None:
        self._table.write_each(self._table.delete(_key(each)) for each in subscription_ids)

    def _updating(self, lease: Lease, values: Mapping[str, object]) -> Write:
        own = When("holder = :holder", {":holder": lease.holder})
        return self._table.update(_key(lease.subscription_id), assign=values, when=own)
