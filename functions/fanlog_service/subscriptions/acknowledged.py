"""What `untilAcked` retention needs to know of subscriptions, which the log cannot import."""

import threading

from fanlog_service.platform import Platform
from fanlog_service.subscriptions.cache import SubscriptionCache
from fanlog_service.subscriptions.cursors import CursorStore
from fanlog_service.topics.model import Topic


class AcknowledgedOffsets:
    def __init__(self, platform: Platform) -> None:
        self._cursors = CursorStore(platform)
        self._cache = SubscriptionCache(platform)
        self._lock = threading.Lock()

    def __call__(self, topic: Topic, partition: int) -> int:
        """The offset below which every pull subscription has committed."""
        with self._lock:
            subscribers = self._cache.load(topic.id)
            if subscribers is None:
                return 0
            pulling = [s for s in subscribers.by_id.values() if s.pull and subscribers.entitled(s.id)]
        cursors = self._cursors.in_partition(pulling, partition)
        return min((stored.cursor.committed for stored in cursors.values()), default=0)
