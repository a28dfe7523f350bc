"""What a purge needs to know once a topic is gone: whose it was, and which subscriptions it had."""

from itertools import islice
from typing import NamedTuple

from fanlog_service.aws.items import Key
from fanlog_service.aws.table import Write
from fanlog_service.clock import DAY
from fanlog_service.platform import Platform
from fanlog_service.topics.model import Topic
from fanlog_service.topology import DELIVERIES_TABLE

# Longer than any body can be kept, and than any attempt.
KEEP_TOPIC_SECONDS = 400 * DAY
KEEP_SUBSCRIPTION_SECONDS = 35 * DAY


class DeletedTopic(NamedTuple):
    owner_id: str
    partitions: int


def _partition(topic_id: str) -> str:
    return f"DELETED#{topic_id}"


class DeletedTopics:
    def __init__(self, platform: Platform) -> None:
        self._clock = platform.clock
        self._table = platform.table(DELIVERIES_TABLE)

    def adding(self, topic: Topic) -> Write:
        ttl = int(self._clock.now() + KEEP_TOPIC_SECONDS)
        values = {"account": topic.owner_id, "partitions": topic.partitions, "ttl": ttl}
        return self._table.put(Key(_partition(topic.id)), values)

    def get(self, topic_id: str) -> DeletedTopic | None:
        item = self._table.get(Key(_partition(topic_id)))
        return DeletedTopic(item["account"], item["partitions"]) if item else None

    def adding_subscription(self, topic_id: str, subscription_id: str) -> Write:
        """For every deleted subscription, since its attempts outlive it and its topic may be purged later."""
        ttl = int(self._clock.now() + KEEP_SUBSCRIPTION_SECONDS)
        return self._table.put(Key(_partition(topic_id), subscription_id), {"ttl": ttl})

    def add_subscriptions(self, topic_id: str, subscription_ids: set[str]) -> None:
        self._table.write_each(self.adding_subscription(topic_id, each) for each in sorted(subscription_ids))

    def subscriptions(self, topic_id: str, limit: int) -> list[str]:
        items = self._table.query(_partition(topic_id), prefix="sub_", page_size=limit)
        return [item["sk"] for item in islice(items, limit)]

    def forget_subscription(self, topic_id: str, subscription_id: str) -> None:
        self._table.write(self._table.delete(Key(_partition(topic_id), subscription_id)))
