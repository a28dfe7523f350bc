"""Publishers cache their topic, so just after its age is changed they still write the old one.

Fan-out always reads the topic afresh, and has a job correct those expiries long before they are due.
"""

from fanlog_service.aws.items import Item
from fanlog_service.clock import MINUTE
from fanlog_service.log.store import LogStore
from fanlog_service.messages.store import MessageStore, has_stale_expiry, messages_in
from fanlog_service.platform import Platform
from fanlog_service.topics.model import Topic

# A publish whose reply was lost is written again with the old expiry, so the job looks again after this long.
REWRITE_SECONDS = MINUTE


class TtlExtender:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._messages = MessageStore(platform)
        self._log = LogStore(platform)

    def extend(self, topic: Topic, items: list[Item]) -> bool:
        """`items` are those of the Messages table. Return whether any needed it."""

        def extend_ttl(item: Item) -> None:
            # A FIFO publish also wrote a segment in each partition that it touched.
            places = {m.place.partition: m.place for m in messages_in(item) if m.place}
            for place in places.values():
                self._log.extend_ttl(topic, place.partition, place.offset)
            # Last, since the item's TTL is what says that there is work left to do.
            self._messages.extend_ttl(item, topic)

        stale = [item for item in items if has_stale_expiry(item, topic)]
        self._platform.parallel(extend_ttl, stale)
        return bool(stale)
