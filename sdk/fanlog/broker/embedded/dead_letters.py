"""Dead letters, and those that were redriven and wait to be handed out again."""

import json
from collections.abc import Sequence
from random import Random
from typing import NamedTuple

from msgspec import UNSET

from fanlog.broker.embedded import records
from fanlog.broker.embedded.database import Database
from fanlog.broker.embedded.subscriptions import Subscription
from fanlog.client.deliveries import DEFAULT_DLQ, DeadLetter
from fanlog_service.clock import as_datetime
from fanlog_service.errors import NotFound
from fanlog_service.ids import new_id
from fanlog_service.messages.model import message_fields

_PAGE = 25


class Redriven(NamedTuple):
    key: int
    handed: int
    doc: bytes


class DeadLetterStore:
    def __init__(self, sql: Database, rng: Random) -> None:
        self._sql = sql
        self._rng = rng

    def add(self, subscription: Subscription, doc: bytes, attempts: int, now: float) -> None:
        self._sql.execute(
            "INSERT INTO dead_letters VALUES (NULL, ?, ?, ?, ?, ?, ?)",
            (new_id("dl", self._rng), subscription.settings.dlq, subscription.id, attempts, now, doc),
        )
        query = "UPDATE subscriptions SET dead_lettered = dead_lettered + 1 WHERE id = ?"
        self._sql.execute(query, (subscription.id,))

    def page(self, dlq: str, subscription_id: str | None, after: int) -> dict[int, DeadLetter]:
        """By key, oldest first."""
        where, values = self._chosen(dlq, subscription_id)
        rows = self._sql.execute(
            f"SELECT key, id, subscription, attempts, at, doc FROM dead_letters WHERE {where} AND key > ? "
            "ORDER BY key LIMIT ?",
            (*values, after, _PAGE),
        )
        return {row[0]: _view(*row[1:]) for row in rows}

    def redrive(self, dlq: str, subscription_id: str | None, letter_ids: Sequence[str] | None) -> int:
        """A letter whose subscription is gone stays where it is."""
        where, values = self._chosen(dlq, subscription_id)
        where += " AND subscription IN (SELECT id FROM subscriptions)"
        if letter_ids:
            where += " AND id IN (SELECT value FROM json_each(?))"
            values += (json.dumps(letter_ids),)
        self._sql.execute(
            "INSERT INTO redriven (subscription, doc) "
            f"SELECT subscription, doc FROM dead_letters WHERE {where} ORDER BY key",
            values,
        )
        return self._sql.execute(f"DELETE FROM dead_letters WHERE {where}", values).rowcount

    def delete(self, dlq: str, letter_id: str) -> None:
        where, values = self._chosen(dlq, None)
        if not self._sql.execute(
            f"DELETE FROM dead_letters WHERE {where} AND id = ?", (*values, letter_id)
        ).rowcount:
            raise NotFound("dead letter", letter_id)

    def counts(self, subscription_id: str) -> tuple[int, int]:
        """How many of its letters wait, and how many are redriven and not yet acknowledged."""
        waiting, redriven = self._sql.execute(
            "SELECT (SELECT count(*) FROM dead_letters WHERE subscription = :id), "
            "(SELECT count(*) FROM redriven WHERE subscription = :id)",
            {"id": subscription_id},
        ).fetchone()
        return waiting, redriven

    def next_redriven(self, subscription_id: str, now: float) -> Redriven | None:
        query = (
            "SELECT key, handed, doc FROM redriven WHERE subscription = ? AND until <= ? ORDER BY key LIMIT 1"
        )
        row = self._sql.execute(query, (subscription_id, now)).fetchone()
        return Redriven(*row) if row else None

    def redriven_free_at(self, subscription_id: str, now: float) -> float | None:
        """A time up to `now` if one is free already. None if it has none."""
        soonest = None
        for (until,) in self._sql.execute(
            "SELECT until FROM redriven WHERE subscription = ?", (subscription_id,)
        ):
            soonest = min(until, soonest or until)
            if until <= now:
                break
        return soonest

    def lease(self, key: int, lease_id: str, until: float) -> None:
        query = "UPDATE redriven SET handed = handed + 1, lease = ?, until = ? WHERE key = ?"
        self._sql.execute(query, (lease_id, until, key))

    def holder(self, key: int) -> str | None:
        """The lease under which it was last handed out. None once it is gone."""
        row = self._sql.execute("SELECT lease FROM redriven WHERE key = ?", (key,)).fetchone()
        return str(row[0]) if row else None

    def hold(self, key: int, until: float) -> None:
        self._sql.execute("UPDATE redriven SET until = ? WHERE key = ?", (until, key))

    def remove_redriven(self, subscription_id: str, key: int, *, delivered: bool) -> None:
        self._sql.execute("DELETE FROM redriven WHERE key = ?", (key,))
        query = "UPDATE subscriptions SET redelivered = redelivered + ? WHERE id = ?"
        self._sql.execute(query, (delivered, subscription_id))

    def _chosen(self, dlq: str, subscription_id: str | None) -> tuple[str, tuple[str, ...]]:
        if (
            dlq != DEFAULT_DLQ
            and not self._sql.execute("SELECT 1 FROM dlqs WHERE name = ?", (dlq,)).fetchone()
        ):
            raise NotFound("dead-letter queue", dlq)
        return (
            ("dlq = ? AND subscription = ?", (dlq, subscription_id))
            if subscription_id
            else ("dlq = ?", (dlq,))
        )


def _view(letter_id: str, subscription_id: str, attempts: int, at: float, doc: bytes) -> DeadLetter:
    stored = records.decode(doc)
    fields = {name: value for name, value in message_fields(stored).items() if value is not UNSET}
    fields["attributes"] = stored.content.decoded_attributes()
    return DeadLetter(
        **fields,
        dead_letter_id=letter_id,
        subscription_id=subscription_id,
        reason="maxDeliveries",
        attempts=attempts,
        dead_lettered_at=as_datetime(at),
    )
