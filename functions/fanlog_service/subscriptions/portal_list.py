"""Which of a topic's subscriptions its portal tokens can see. It changes in their transactions."""

from fanlog_service.aws.items import Key
from fanlog_service.aws.table import ABSENT, When, Write
from fanlog_service.errors import QuotaExceeded
from fanlog_service.platform import Platform
from fanlog_service.topics.store import topic_partition
from fanlog_service.topology import CONTROL_TABLE

MAX_FOR_TOKENS = 20
# A token's list of dead letters reads those of all of them.
MAX_FOR_OWNER = 100


class PortalFull(QuotaExceeded):
    pass


def _key(topic_id: str) -> Key:
    return Key(topic_partition(topic_id), "PORTAL")


class PortalList:
    def __init__(self, platform: Platform) -> None:
        self._table = platform.table(CONTROL_TABLE)

    def of_topic(self, topic_id: str) -> list[str]:
        """The subscriptions' ids, in order."""
        item = self._table.get(_key(topic_id))
        return list(item["ids"].split()) if item else []

    def adding(self, topic_id: str, subscription_id: str, limit: int) -> Write:
        listed = self.of_topic(topic_id)
        if len(listed) >= limit:
            raise PortalFull(f"the portal holds at most {limit} endpoints; remove one first")
        return self._replacing(topic_id, listed, {*listed, subscription_id})

    def removing(self, topic_id: str, subscription_id: str) -> Write:
        listed = self.of_topic(topic_id)
        return self._replacing(topic_id, listed, set(listed) - {subscription_id})

    def _replacing(self, topic_id: str, old: list[str], new: set[str]) -> Write:
        same = When("ids = :ids", {":ids": " ".join(old)}) if old else ABSENT
        if not new:
            return self._table.delete(_key(topic_id), same)
        return self._table.put(_key(topic_id), {"ids": " ".join(sorted(new))}, same)
