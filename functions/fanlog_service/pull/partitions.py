"""What one pull knows of its partitions. Each look of a long poll reads only what may have changed."""

from fanlog_service.log.signal import AppendSignal
from fanlog_service.log.store import LogStore
from fanlog_service.platform import Platform
from fanlog_service.subscriptions.cursors import CursorStore, StoredCursor
from fanlog_service.subscriptions.model import Subscription
from fanlog_service.topics.model import Topic


class PartitionView:
    def __init__(self, platform: Platform) -> None:
        self._clock = platform.clock
        self._log = LogStore(platform)
        self._signal = AppendSignal(platform)
        self._cursor_store = CursorStore(platform)
        self._ends_read_at = 0.0
        self._epoch: int | None = None
        self.ends: dict[int, int] = {}
        self.cursors: dict[int, StoredCursor] = {}

    def refresh(self, subscription: Subscription, topic: Topic) -> None:
        partitions = range(topic.partitions)
        sought = self._epoch != subscription.start.epoch
        if sought or self._signal.may_have_grown(topic, self._ends_read_at):
            self._ends_read_at = self._clock.now()
            self.ends = {n: head.end for n, head in self._log.heads(topic.id, partitions).items()}
        # Only a seek moves a cursor back, so one at the end stays there until its partition grows.
        behind = [n for n in partitions if sought or self.cursors[n].cursor.committed < self.ends[n]]
        self.cursors |= self._cursor_store.of_subscription(subscription, behind)
        self._epoch = subscription.start.epoch
