"""Topics, for the paths that cannot afford a read each time."""

from fanlog_service.cache import Cache
from fanlog_service.platform import Platform
from fanlog_service.topics.model import Right, Topic
from fanlog_service.topics.store import TopicStore


class TopicCache:
    def __init__(self, platform: Platform) -> None:
        store, seconds = TopicStore(platform), platform.settings.cache_seconds
        self._topics = Cache(store.get, platform.clock, seconds)
        self._named = Cache(lambda path: store.named(*path.split("/")), platform.clock, seconds)

    def get(self, topic_id: str, account_id: str, right: Right) -> Topic | None:
        """It is read again if the cached topic would refuse that right, so a new grant works at once."""
        topic = self._topics.get(topic_id)
        return self._topics.reload(topic_id) if topic and not topic.allows(account_id, right) else topic

    def named(self, account_id: str, name: str, *, fresh: bool = False) -> Topic | None:
        """Unless it is `fresh`, the name may since have passed to another topic."""
        path = f"{account_id}/{name}"
        topic = self._named.get(path, fresh=fresh)
        return self._named.reload(path) if topic and topic.deleted else topic

    def if_allowed(self, topic_id: str, account_id: str, right: Right) -> Topic | None:
        topic = self.get(topic_id, account_id, right)
        return topic if topic and topic.allows(account_id, right) else None

    def forget(self, account_id: str, name: str) -> None:
        self._named.forget(f"{account_id}/{name}")
