"""What must be known of a topic once it is gone: whose it was, when it went, and its subscriptions."""

from itertools import islice
from typing import NamedTuple

from fanlog_service.aws.items import Key
from fanlog_service.aws.table import Write
from fanlog_service.clock import DAY, HOUR
from fanlog_service.ids import digest
from fanlog_service.platform import Platform
from fanlog_service.topics.model import Topic
from fanlog_service.topology import DELIVERIES_TABLE

# Longer than any body or replaced filter is kept.
KEEP_TOPIC_SECONDS = 400 * DAY
# Longer than any attempt is.
KEEP_SUBSCRIPTION_SECONDS = 35 * DAY


class DeletedTopic(NamedTuple):
    owner_id: str
    partitions: int
    deleted_at: float


def _partition(topic_id: str) -> str:
    return f"DELETED#{topic_id}"


def _name_key(account_id: str, name: str) -> Key:
    return Key(_partition(digest(account_id, name)))


class DeletedTopics:
    def __init__(self, platform: Platform) -> None:
        self._clock = platform.clock
        self._table = platform.table(DELIVERIES_TABLE)

    def adding(self, topic: Topic, deleted_at: float) -> list[Write]:
        values = {"account": topic.owner_id, "partitions": topic.partitions, "deleted": deleted_at}
        return [
            self._table.put(
                Key(_partition(topic.id)), {**values, "ttl": int(deleted_at + KEEP_TOPIC_SECONDS)}
            ),
            self._table.put(
                _name_key(topic.owner_id, topic.name), {"deleted": deleted_at, "ttl": int(deleted_at + HOUR)}
            ),
        ]

    def name_freed_at(self, account_id: str, name: str) -> float:
        """Zero unless a topic of this name has just been deleted."""
        item = self._table.get(_name_key(account_id, name))
        return float(item["deleted"]) if item else 0

    def get(self, topic_id: str) -> DeletedTopic | None:
        # A transaction's items can show one at a time, and the caller has seen the topic deleted.
        item = next(iter(self._table.transact_get([Key(_partition(topic_id))]).values()), None)
        return DeletedTopic(item["account"], item["partitions"], item["deleted"]) if item else None

    def adding_subscription(self, topic_id: str, subscription_id: str, old_filters: bool = False) -> Write:
        """For every deleted subscription, since its attempts outlive it and its topic may be purged later."""
        ttl = int(self._clock.now() + (KEEP_TOPIC_SECONDS if old_filters else KEEP_SUBSCRIPTION_SECONDS))
        return self._table.put(Key(_partition(topic_id), subscription_id), {"ttl": ttl})

    def add_subscriptions(self, topic_id: str, subscription_ids: set[str]) -> None:
        self._table.write_each(self.adding_subscription(topic_id, each) for each in sorted(subscription_ids))

    def subscriptions(self, topic_id: str, limit: int) -> list[str]:
        items = self._table.query(_partition(topic_id), prefix="sub_", page_size=limit)
        return [item["sk"] for item in islice(items, limit)]

    def forget_subscription(self, topic_id: str, subscription_id: str) -> None:
        self._table.write(self._table.delete(Key(_partition(topic_id), subscription_id)))
