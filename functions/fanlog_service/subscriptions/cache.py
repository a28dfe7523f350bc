"""A topic's confirmed subscriptions, kept warm between invocations.

The topic's version is read consistently on every use. A cache by time would miss a subscription that
was confirmed a moment ago, and lose its messages.
"""

import threading
from math import inf

from fanlog_service.platform import Platform
from fanlog_service.subscriptions.model import topic_of
from fanlog_service.subscriptions.store import SubscriptionStore
from fanlog_service.subscriptions.subscribers import FiltersTooLarge, TopicSubscribers
from fanlog_service.topics.model import Topic
from fanlog_service.topics.store import TopicStore

MAX_CACHED_TOPICS = 2_000
MAX_CACHED_SUBSCRIPTIONS = 50_000
MAX_CACHED_FILTER_MEMORY = 250 * 1024 * 1024


class SubscriptionCache:
    """Threads may load different topics at once, but not the same one."""

    def __init__(self, platform: Platform, max_filter_bytes: float = inf) -> None:
        """Loading a topic whose filters come to more than `max_filter_bytes` raises `FiltersTooLarge`."""
        self._max_filter_bytes = max_filter_bytes
        self._too_large: dict[str, int] = {}
        self._topics = TopicStore(platform)
        self._subscriptions = SubscriptionStore(platform)
        self._cached: dict[str, TopicSubscribers] = {}
        self._lock = threading.Lock()

    def load(self, topic_id: str, *, transactional: bool = False) -> TopicSubscribers | None:
        """None when the topic has been deleted."""
        topic = self._topics.transact_get(topic_id) if transactional else self._topics.get(topic_id)
        return self.load_at(topic) if topic else None

    def load_at(self, topic: Topic) -> TopicSubscribers | None:
        """`load`, for a caller that has just read the topic consistently."""
        if topic.deleted:
            return None
        topic_id = topic.id
        with self._lock:
            if cached := self._cached.pop(topic_id, None):
                # Now the last to be evicted, so that many quiet topics do not push out a busy one.
                self._cached[topic_id] = cached
        if cached and cached.topic.version == topic.version:
            return cached
        if self._too_large.get(topic_id) == topic.version:
            raise FiltersTooLarge(topic_id)
        try:
            subscribers = self._caught_up(cached, topic)
        except FiltersTooLarge:
            with self._lock:
                if len(self._too_large) >= MAX_CACHED_TOPICS:
                    del self._too_large[next(iter(self._too_large))]
                self._too_large[topic_id] = topic.version
                self._cached.pop(topic_id, None)
            raise
        self._keep(subscribers)
        return subscribers

    def last_seen(self, topic_id: str) -> Topic | None:
        """The topic as it was last loaded. It is read again only if it has since left the cache."""
        with self._lock:
            subscribers = self._cached.get(topic_id)
        subscribers = subscribers or self.load(topic_id)
        return subscribers.topic if subscribers else None

    def _caught_up(self, subscribers: TopicSubscribers | None, topic: Topic) -> TopicSubscribers:
        behind = topic.version - subscribers.topic.version if subscribers else None
        changed = list(filter(topic_of, topic.changes[-behind:] if behind else topic.changes))
        found = self._subscriptions.get_many(changed, transactional=True)
        if subscribers is None or not 0 < topic.version - subscribers.topic.version <= len(topic.changes):
            subscribers = TopicSubscribers(
                topic, self._subscriptions.of_topic(topic.id), self._max_filter_bytes
            )
        for subscription_id in changed:
            subscribers.replace(subscription_id, found.get(subscription_id))
        subscribers.topic = topic
        return subscribers

    def _keep(self, subscribers: TopicSubscribers) -> None:
        with self._lock:
            self._cached.pop(subscribers.topic.id, None)
            held = sum(len(other.by_id) for other in self._cached.values())
            memory = sum(other.filter_memory for other in self._cached.values())
            while (
                len(self._cached) >= MAX_CACHED_TOPICS
                or held > MAX_CACHED_SUBSCRIPTIONS
                or memory > MAX_CACHED_FILTER_MEMORY
            ):
                oldest = self._cached.pop(next(iter(self._cached)))
                held, memory = held - len(oldest.by_id), memory - oldest.filter_memory
            self._cached[subscribers.topic.id] = subscribers
