"""A subscription's progress counters. A batch that is retried may be counted twice.

A slow, steady subscription would pay a write for each message. So its successes are only logged, and the job
that watches its mapping adds them to the counter. Until it has, a reader adds them itself.
"""

import msgspec

from fanlog_service.aws.items import Key
from fanlog_service.aws.table import When
from fanlog_service.platform import Platform
from fanlog_service.queues.attempts import AttemptLog
from fanlog_service.subscriptions.mapping_plan import LEASE_SECONDS, is_counted
from fanlog_service.subscriptions.model import Subscription
from fanlog_service.topology import DELIVERIES_TABLE

SHARDS = 4


class Counts(msgspec.Struct, frozen=True):
    delivered: int = 0
    failed: int = 0
    dropped: int = 0
    dead_lettered: int = 0


def _keys(subscription_id: str) -> list[Key]:
    return [Key(f"COUNT#{subscription_id}#{number}") for number in range(SHARDS)]


class CounterStore:
    def __init__(self, platform: Platform) -> None:
        self._rng = platform.rng
        self._clock = platform.clock
        self._attempts = AttemptLog(platform)
        self._table = platform.table(DELIVERIES_TABLE)

    def add(self, subscription_id: str, counts: Counts) -> None:
        if amounts := {name: amount for name, amount in msgspec.structs.asdict(counts).items() if amount}:
            self._table.write(self._table.update(self._rng.choice(_keys(subscription_id)), add=amounts))

    def total(self, subscription: Subscription) -> Counts:
        keys = _keys(subscription.id)
        items = self._table.get_many(keys)
        counts = Counts(*(sum(i.get(name, 0) for i in items.values()) for name in Counts.__struct_fields__))
        if not is_counted(subscription):
            return counts
        position = items.get(keys[0], {}).get("position")
        more, _ = self._attempts.uncounted(subscription.id, position, self._clock.now() + LEASE_SECONDS)
        return msgspec.structs.replace(counts, delivered=counts.delivered + more)

    def catch_up(self, subscription_id: str) -> None:
        """Add the successes that were only logged, up to where no invocation can still be writing."""
        key = _keys(subscription_id)[0]
        position = (self._table.get(key) or {}).get("position")
        more, last = self._attempts.uncounted(subscription_id, position, self._clock.now() - LEASE_SECONDS)
        if more:
            same = (
                When("#position = :old", {":old": position})
                if position
                else When("attribute_not_exists(#position)")
            )
            self._table.try_write(
                self._table.update(key, assign={"position": last}, add={"delivered": more}, when=same)
            )

    def erase(self, subscription_id: str) -> None:
        self._table.write_each(map(self._table.delete, _keys(subscription_id)))
