"""Where a subscription starts in its topic: on being confirmed, and on a seek."""

from msgspec.structs import replace

from fanlog_service.aws.table import Write
from fanlog_service.fanout.sequencing import AwaitHistory
from fanlog_service.jobs.fanout import FanOut
from fanlog_service.jobs.store import JobStore
from fanlog_service.log.model import Point, Position
from fanlog_service.log.positions import Positions
from fanlog_service.log.reader import LogReader
from fanlog_service.platform import Platform
from fanlog_service.subscriptions.cursors import CursorStore
from fanlog_service.subscriptions.model import Subscription
from fanlog_service.topics.model import Topic

# Message times are cut to the millisecond.
_ROUNDING_SECONDS = 0.001


class StartPositions:
    def __init__(self, platform: Platform, reader: LogReader) -> None:
        self._platform = platform
        self._positions = Positions(platform, reader)
        self._cursors = CursorStore(platform)
        self._jobs = JobStore(platform)

    def check(self, subscription: Subscription, topic: Topic) -> None:
        """Refuse a bad `startFrom` now, while the subscriber is there to be told."""
        if isinstance(subscription.start.position, Point):
            self._positions.resolve(topic, subscription.start.position, "startFrom")

    def confirmed(self, subscription: Subscription, topic: Topic) -> Subscription:
        subscription = replace(subscription, status="Confirmed", status_reason=None)
        subscription = subscription.with_start(
            joined_version=topic.version + 1, placed_at=self._placed_at(subscription, topic)
        )
        if not (subscription.pull or topic.fifo) and subscription.start.position == "latest":
            return subscription.with_start(not_before=self._just_now())
        ends = self._positions.resolve(topic, "latest", "startFrom")
        return self._placed(subscription, topic, subscription.start.position, ends, "startFrom")

    def after_seek(self, subscription: Subscription, topic: Topic, position: Position) -> Subscription:
        cursors = self._cursors.of_subscription(subscription, range(topic.partitions))
        current = {partition: stored.cursor.committed for partition, stored in cursors.items()}
        placed = self._placed(subscription, topic, position, current, "to")
        epoch = subscription.start.epoch + 1
        # A cursor that stays is already past what is queued for its partition, so that must stay too.
        only = position.partition if isinstance(position, Point) else None
        before = subscription.start.partition_epochs or (subscription.start.epoch,) * topic.partitions
        epochs = tuple(epoch if only in (None, partition) else old for partition, old in enumerate(before))
        placed = placed.with_start(epoch=epoch, partition_epochs=epochs)
        now = self._placed_at(subscription, topic)
        if only is None:
            return placed.with_start(placed_at=now, partitions_placed_at=())
        singly = dict(subscription.start.partitions_placed_at) | {only: now}
        return placed.with_start(partitions_placed_at=tuple(singly.items()))

    def catching_up(self, subscription: Subscription) -> list[Write]:
        """The job that brings a push subscription what is already in the log."""
        if subscription.pull or not subscription.start.offsets:
            return []
        if subscription.fifo:
            partitions = tuple(range(len(subscription.start.offsets)))
            task = FanOut(subscription.topic_id, partitions=partitions, only=subscription.id)
            return [self._jobs.starting(task)]
        return [self._jobs.starting(AwaitHistory(subscription.id))]

    def _placed(
        self, subscription: Subscription, topic: Topic, position: Position, others: dict[int, int], field: str
    ) -> Subscription:
        """`others` are the offsets of the partitions that `position` does not speak of."""
        # A pull consumer is told how much it missed; a push subscriber just starts with what is left.
        named = self._positions.resolve(topic, position, field, retained=not subscription.pull)
        offsets = {**others, **named}
        # A standard message reaches the log a moment after its 202, so the log's end is not quite "now".
        not_before = self._just_now() if position == "latest" and not topic.fifo else 0
        start_offsets = tuple(offsets[partition] for partition in range(topic.partitions))
        return subscription.with_start(offsets=start_offsets, not_before=not_before)

    def _placed_at(self, subscription: Subscription, topic: Topic) -> float:
        """Now, but not before a change that is already stored takes effect."""
        return max(self._platform.clock.now(), topic.access_changed_at, subscription.settings.filter_since)

    def _just_now(self) -> float:
        return self._platform.clock.now() - self._platform.settings.clock_skew_seconds - _ROUNDING_SECONDS
