"""Topics and their settings. Here and in the other stores, the caller holds the transaction."""

from datetime import datetime
from functools import lru_cache

import msgspec

from fanlog.broker.embedded.database import Database
from fanlog.client.topics import Retention, Topic
from fanlog_service.errors import NotFound
from fanlog_service.topics.model import TopicType

OWNER = "embedded"


class StoredTopic(msgspec.Struct, frozen=True):
    id: str
    name: str
    type: TopicType
    partitions: int
    created_at: datetime
    retention: Retention | None
    """None if a policy in code decides. A process that has not given one evicts nothing."""

    def view(self, created: bool | None = None) -> Topic:
        return Topic(
            topic_id=self.id,
            name=self.name,
            owner_id=OWNER,
            type=self.type,
            partitions=self.partitions,
            retention=self.retention or Retention(),
            created_at=self.created_at,
            created=created,
        )


@lru_cache(maxsize=1024)
def decode_topic(doc: bytes) -> StoredTopic:
    return msgspec.json.decode(doc, type=StoredTopic)


class TopicStore:
    def __init__(self, sql: Database) -> None:
        self._sql = sql

    def get(self, topic_id: str) -> StoredTopic:
        row = self._sql.execute("SELECT doc FROM topics WHERE id = ?", (topic_id,)).fetchone()
        if row is None:
            raise NotFound("topic", topic_id)
        return decode_topic(row[0])

    def find(self, name_or_id: str) -> StoredTopic | None:
        row = self._sql.execute("SELECT doc FROM topics WHERE id = ?", (name_or_id,)).fetchone()
        return decode_topic(row[0]) if row else self.named(name_or_id)

    def named(self, name: str) -> StoredTopic | None:
        row = self._sql.execute("SELECT doc FROM topics WHERE name = ?", (name,)).fetchone()
        return decode_topic(row[0]) if row else None

    def add(self, topic: StoredTopic) -> None:
        doc = msgspec.json.encode(topic)
        self._sql.execute("INSERT INTO topics VALUES (?, ?, ?)", (topic.id, topic.name, doc))
        numbers = ((topic.id, number) for number in range(topic.partitions))
        self._sql.executemany("INSERT INTO partitions (topic, number) VALUES (?, ?)", numbers)

    def save(self, topic: StoredTopic) -> None:
        self._sql.execute("UPDATE topics SET doc = ? WHERE id = ?", (msgspec.json.encode(topic), topic.id))

    def delete(self, topic_id: str) -> None:
        """With its log and its subscriptions. Their dead letters stay."""
        self.get(topic_id)
        self._sql.execute("DELETE FROM topics WHERE id = ?", (topic_id,))
