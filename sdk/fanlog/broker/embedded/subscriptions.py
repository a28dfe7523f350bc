"""Subscriptions: their settings, and a cursor in each partition."""

from functools import cached_property
from typing import Any, NamedTuple

import msgspec
from msgspec import UNSET
from msgspec.structs import asdict, replace

from fanlog.broker.embedded import records
from fanlog.broker.embedded.database import Database
from fanlog.broker.embedded.log import Partition
from fanlog_service.errors import Invalid, NotFound
from fanlog_service.filtering.matcher import matches
from fanlog_service.filtering.policy import InvalidPolicy, Policy, Scope, parse_policy
from fanlog_service.messages.event_types import is_chosen, normalized
from fanlog_service.messages.subjects import subject_of
from fanlog_service.subscriptions.leasing import Cursor
from fanlog_service.subscriptions.policy import DeliveryPolicy, completed
from fanlog_service.usecases.repeats import Stated, require_same
from fanlog_service.usecases.subscription_requests import NewSubscription, RedrivePolicy, SubscriptionPatch
from fanlog_service.web.patch import patched

decode_cursor = msgspec.msgpack.Decoder(Cursor).decode


class Filter(msgspec.Struct, frozen=True, dict=True):
    filter_policy: dict[str, Any] | None = None
    filter_scope: Scope = "attributes"
    event_types: tuple[str, ...] | None = None

    @cached_property
    def parsed(self) -> Policy | None:
        try:
            return None if self.filter_policy is None else parse_policy(self.filter_policy, self.filter_scope)
        except InvalidPolicy as error:
            raise Invalid(str(error)) from None

    def admits(self, message: records.Stored) -> bool:
        return is_chosen(message.content.event_type, self.event_types) and (
            self.parsed is None or matches(self.parsed, subject_of(message))
        )


class Settings(msgspec.Struct, frozen=True):
    filter: Filter
    policy: DeliveryPolicy
    dlq: str
    earlier_filters: tuple[tuple[tuple[int, ...], Filter], ...] = ()
    """Oldest first, each with the offset in every partition below which it still applies."""

    @classmethod
    def of(cls, wanted: NewSubscription, fifo: bool) -> "Settings":
        chosen = Filter(
            wanted.filter_policy, wanted.filter_scope or "attributes", normalized(wanted.event_types)
        )
        dlq = (wanted.redrive_policy or RedrivePolicy()).dlq
        return cls(chosen, wanted.delivery_policy or DeliveryPolicy(), dlq)._checked(fifo)

    def patched(self, patch: SubscriptionPatch, fifo: bool) -> "Settings":
        old = self.filter
        chosen = Filter(
            old.filter_policy if patch.filter_policy is UNSET else patch.filter_policy,
            old.filter_scope if patch.filter_scope is UNSET else patch.filter_scope or "attributes",
            old.event_types if patch.event_types is UNSET else normalized(patch.event_types),
        )
        policy = patched(self.policy, patch.delivery_policy, "deliveryPolicy")
        dlq = patched(RedrivePolicy(self.dlq), patch.redrive_policy, "redrivePolicy").dlq
        return replace(self, filter=chosen, policy=policy, dlq=dlq)._checked(fifo)

    def require_repeat(self, wanted: NewSubscription, stated: Stated) -> None:
        actual = replace(
            wanted,
            **asdict(self.filter),
            delivery_policy=self.policy,
            redrive_policy=RedrivePolicy(self.dlq),
        )
        require_same(
            replace(wanted, event_types=normalized(wanted.event_types)), actual, "the subscription", stated
        )

    @property
    def filtered(self) -> bool:
        return bool(self.filter.filter_policy or self.filter.event_types or self.earlier_filters)

    def admits(self, message: records.Stored) -> bool:
        place = records.place_of(message)
        earlier = (each for ends, each in self.earlier_filters if place.offset < ends[place.partition])
        return next(earlier, self.filter).admits(message)

    def _checked(self, fifo: bool) -> "Settings":
        _ = self.filter.parsed
        return replace(self, policy=completed(self.policy, pull=True, fifo=fifo))


class Subscription(NamedTuple):
    id: str
    topic_id: str
    revision: int
    settings: Settings


class SubscriptionStore:
    def __init__(self, sql: Database) -> None:
        self._sql = sql
        # A filter may be large, and is compiled as it is used.
        self._decoded: dict[str, Subscription] = {}

    def get(self, subscription_id: str) -> Subscription:
        query = "SELECT topic, revision FROM subscriptions WHERE id = ?"
        row = self._sql.execute(query, (subscription_id,)).fetchone()
        if row is None:
            self._decoded.pop(subscription_id, None)
            raise NotFound("subscription", subscription_id)
        known = self._decoded.get(subscription_id)
        if known is None or known.revision != row[1]:
            query = "SELECT doc FROM settings WHERE subscription = ?"
            settings = msgspec.json.decode(
                self._sql.execute(query, (subscription_id,)).fetchone()[0], type=Settings
            )
            known = self._decoded[subscription_id] = Subscription(subscription_id, row[0], row[1], settings)
        return known

    def named(self, topic_id: str, name: str) -> Subscription | None:
        query = "SELECT id FROM subscriptions WHERE topic = ? AND name = ?"
        row = self._sql.execute(query, (topic_id, name)).fetchone()
        return self.get(row[0]) if row else None

    def add(self, subscription_id: str, topic_id: str, name: str) -> None:
        query = "INSERT INTO subscriptions (id, topic, name) VALUES (?, ?, ?)"
        self._sql.execute(query, (subscription_id, topic_id, name))

    def save(self, subscription_id: str, settings: Settings) -> None:
        doc = msgspec.json.encode(settings)
        self._sql.execute("INSERT OR REPLACE INTO settings VALUES (?, ?)", (subscription_id, doc))
        self._sql.execute("UPDATE subscriptions SET revision = revision + 1 WHERE id = ?", (subscription_id,))
        self._sql.execute("INSERT OR IGNORE INTO dlqs VALUES (?)", (settings.dlq,))

    def delete(self, subscription_id: str) -> None:
        self._sql.execute("DELETE FROM subscriptions WHERE id = ?", (subscription_id,))
        self._decoded.pop(subscription_id, None)

    def counts(self, subscription_id: str) -> tuple[int, int]:
        """How many were ever dead-lettered, and how many of those were delivered after a redrive."""
        query = "SELECT dead_lettered, redelivered FROM subscriptions WHERE id = ?"
        dead_lettered, redelivered = self._sql.execute(query, (subscription_id,)).fetchone()
        return dead_lettered, redelivered

    def cursor(self, subscription_id: str, partition: Partition) -> Cursor:
        query = "SELECT doc FROM cursors WHERE subscription = ? AND partition = ?"
        if row := self._sql.execute(query, (subscription_id, partition.key)).fetchone():
            return decode_cursor(row[0])
        raise NotFound("subscription", subscription_id)

    def cursors(self, subscription_id: str) -> list[Cursor]:
        """By partition."""
        query = (
            "SELECT doc FROM cursors JOIN partitions ON key = partition "
            "WHERE subscription = ? ORDER BY number"
        )
        return [decode_cursor(doc) for (doc,) in self._sql.execute(query, (subscription_id,))]

    def behind(self, subscription_id: str) -> list[tuple[int, Cursor]]:
        """The number and cursor of each partition in which it has a backlog."""
        rows = self._sql.execute(
            "SELECT number, doc FROM cursors JOIN partitions ON key = partition "
            "WHERE subscription = ? AND committed < next",
            (subscription_id,),
        )
        return [(number, decode_cursor(doc)) for number, doc in rows]

    def move(self, subscription_id: str, partition: Partition, cursor: Cursor) -> None:
        self._sql.execute(
            "INSERT INTO cursors VALUES (?, ?, ?, ?) "
            "ON CONFLICT (subscription, partition) "
            "DO UPDATE SET committed = excluded.committed, doc = excluded.doc",
            (subscription_id, partition.key, cursor.committed, records.encode(cursor)),
        )
