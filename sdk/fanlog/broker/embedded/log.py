"""The append-only log: partitions, their messages, and eviction from their old ends."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

from fanlog.broker.embedded import records
from fanlog.broker.embedded.database import Database
from fanlog.broker.embedded.topics import StoredTopic, decode_topic
from fanlog.broker.lease import logger
from fanlog.broker.message import Message
from fanlog.broker.retention import RetentionPolicy
from fanlog.client.publishing import Published
from fanlog_service.errors import Invalid, NotFound
from fanlog_service.ids import shard
from fanlog_service.log.model import Point, Position
from fanlog_service.messages.model import (
    Content,
    Draft,
    Place,
    as_message_time,
    message_id,
    new_publication_id,
)
from fanlog_service.publishing.rules import DEDUPLICATION_SECONDS

MAX_READ_BYTES = 1024 * 1024

SELECT_PARTITIONS = """
SELECT key, number, earliest, next, bytes, oldest_at, newest_at, topics.doc
FROM partitions JOIN topics ON topics.id = topic
"""


@dataclass(slots=True)
class Partition:
    key: int
    number: int
    earliest: int
    end: int
    size: int
    oldest_at: float
    newest_at: float
    topic_doc: bytes

    @property
    def topic(self) -> StoredTopic:
        return decode_topic(self.topic_doc)


class _Oldest:
    """An `EvictionCandidate`. What takes a read is looked up only if the policy asks."""

    __slots__ = ("_acknowledged", "_now", "_partition", "_sql")

    def __init__(self, sql: Database, partition: Partition, now: float) -> None:
        self._sql = sql
        self._partition = partition
        self._now = now
        self._acknowledged: int | None = None

    @property
    def age_seconds(self) -> float:
        return self._now - self._partition.oldest_at

    @property
    def retained_messages(self) -> int:
        return self._partition.end - self._partition.earliest

    @property
    def retained_bytes(self) -> int:
        return self._partition.size

    @property
    def acknowledged(self) -> bool:
        if self._acknowledged is None:
            query = "SELECT min(committed) FROM cursors WHERE partition = ?"
            self._acknowledged = self._sql.execute(query, (self._partition.key,)).fetchone()[0] or 0
        return self._partition.earliest < self._acknowledged

    @property
    def message(self) -> Message:
        query = "SELECT doc FROM messages WHERE partition = ? AND offset = ?"
        (doc,) = self._sql.execute(query, (self._partition.key, self._partition.earliest)).fetchone()
        return records.as_message(records.decode(doc), self._partition.topic.name)


class Log:
    def __init__(self, sql: Database, rng: Random) -> None:
        self.policies: dict[str, RetentionPolicy] = {}
        """By topic id: those that this process was given."""
        self._sql = sql
        self._rng = rng

    def partition(self, topic_id: str, number: int) -> Partition:
        query = SELECT_PARTITIONS + "WHERE topic = ? AND number = ?"
        if row := self._sql.execute(query, (topic_id, number)).fetchone():
            return Partition(*row)
        raise NotFound("topic", topic_id)

    def partitions(self, topic_id: str) -> list[Partition]:
        rows = self._sql.execute(SELECT_PARTITIONS + "WHERE topic = ? ORDER BY number", (topic_id,))
        return [Partition(*row) for row in rows]

    def append(
        self, topic_id: str, partitions: int, drafts: Sequence[Draft], contents: Sequence[Content], now: float
    ) -> list[Published]:
        call = new_publication_id(now, self._rng)
        touched: dict[int, Partition] = {}
        results = []
        for index, (draft, content) in enumerate(zip(drafts, contents, strict=True)):
            number = shard(content.group_id or call, partitions)
            partition = touched.get(number) or touched.setdefault(number, self.partition(topic_id, number))
            name = draft.deduplication_id
            if earlier := name and self._published_as(topic_id, name, now):
                results.append(earlier)
                continue
            stored = records.Stored(message_id(call, index), topic_id, content, Place(number, partition.end))
            results.append(Published(stored.id, number, partition.end))
            if name:
                row = (topic_id, name, stored.id, number, partition.end, now + DEDUPLICATION_SECONDS)
                self._sql.execute("INSERT OR REPLACE INTO deduplication VALUES (?, ?, ?, ?, ?, ?)", row)
            self._add(partition, stored, now)
        for partition in touched.values():
            if not self.evict(partition, now):
                self._save(partition)
        return results

    def read(self, partition: Partition, start: int, limit: int) -> list[bytes]:
        """Consecutive messages, still encoded: they stop once they pass `MAX_READ_BYTES`."""
        rows = self._sql.execute(
            "SELECT doc FROM messages WHERE partition = ? AND offset >= ? ORDER BY offset LIMIT ?",
            (partition.key, start, limit),
        )
        docs, size = [], 0
        for (doc,) in rows:
            docs.append(doc)
            if (size := size + len(doc)) > MAX_READ_BYTES:
                break
        return docs

    def offsets_at(self, partitions: Sequence[Partition], position: Position, field: str) -> dict[int, int]:
        """By number, for each partition that the position speaks of."""
        if not isinstance(position, Point):
            return {p.number: p.end if position == "latest" else p.earliest for p in partitions}
        if position.time:
            return {p.number: self._first_since(p, position.time.timestamp()) for p in partitions}
        number, offset = position.partition or 0, position.offset or 0
        if number >= len(partitions):
            raise Invalid(f"{field}.partition: the topic's partitions are 0 to {len(partitions) - 1}")
        if offset > partitions[number].end:
            raise Invalid(
                f"{field}.offset: it is past the partition's end, which is {partitions[number].end}"
            )
        return {number: offset}

    def wants_eviction(self, partition: Partition, now: float) -> bool:
        return self._may_evict(partition, _Oldest(self._sql, partition, now))

    def evict(self, partition: Partition, now: float) -> bool:
        """Delete what retention gives up. If there was any, it saves the partition and says so."""
        oldest = _Oldest(self._sql, partition, now)
        if not self._may_evict(partition, oldest):
            return False
        rows = self._sql.execute(
            "SELECT at, size FROM messages WHERE partition = ? AND offset >= ? ORDER BY offset",
            (partition.key, partition.earliest),
        )
        for index, (partition.oldest_at, size) in enumerate(rows):
            if index and not self._may_evict(partition, oldest):
                break
            partition.earliest += 1
            partition.size -= size
        rows.close()
        self._sql.execute(
            "DELETE FROM messages WHERE partition = ? AND offset < ?", (partition.key, partition.earliest)
        )
        self._save(partition)
        return True

    def evict_topic(self, topic_id: str, now: float) -> list[Partition]:
        """Returns its partitions as that leaves them."""
        partitions = self.partitions(topic_id)
        for partition in partitions:
            self.evict(partition, now)
        return partitions

    def sweep(self, now: float) -> None:
        """For topics that nobody is using."""
        for row in self._sql.execute(SELECT_PARTITIONS + "WHERE earliest < next").fetchall():
            self.evict(Partition(*row), now)
        self._sql.execute("DELETE FROM deduplication WHERE expires <= ?", (now,))

    def _may_evict(self, partition: Partition, oldest: _Oldest) -> bool:
        topic = partition.topic
        policy = self.policies.get(topic.id) if topic.retention is None else topic.retention
        try:
            return policy is not None and partition.earliest < partition.end and policy.may_evict(oldest)
        except Exception:
            logger.exception("The retention policy of %r raised, so its message is kept", topic.name)
            return False

    def _add(self, partition: Partition, stored: records.Stored, now: float) -> None:
        # Never before the message ahead of it, so that a time can be found by bisection.
        partition.newest_at = max(as_message_time(now), partition.newest_at)
        size = stored.content.size
        row = (partition.key, partition.end, partition.newest_at, size, records.encode(stored))
        self._sql.execute("INSERT INTO messages VALUES (?, ?, ?, ?, ?)", row)
        if partition.earliest == partition.end:
            partition.oldest_at = partition.newest_at
        partition.end += 1
        partition.size += size

    def _save(self, p: Partition) -> None:
        self._sql.execute(
            "UPDATE partitions SET earliest = ?, next = ?, bytes = ?, oldest_at = ?, newest_at = ? "
            "WHERE key = ?",
            (p.earliest, p.end, p.size, p.oldest_at, p.newest_at, p.key),
        )

    def _published_as(self, topic_id: str, name: str, now: float) -> Published | None:
        query = (
            "SELECT message, partition, offset FROM deduplication "
            "WHERE topic = ? AND name = ? AND expires > ?"
        )
        row = self._sql.execute(query, (topic_id, name, now)).fetchone()
        return Published(row[0], row[1], row[2], duplicate=True) if row else None

    def _first_since(self, partition: Partition, time: float) -> int:
        def at(offset: int) -> float:
            query = "SELECT at FROM messages WHERE partition = ? AND offset = ?"
            return float(self._sql.execute(query, (partition.key, offset)).fetchone()[0])

        return bisect_left(range(partition.end), as_message_time(time), partition.earliest, key=at)
