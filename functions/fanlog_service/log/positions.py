"""From a position to offsets."""

from itertools import islice

from fanlog_service.errors import Invalid
from fanlog_service.log.model import Point, Position
from fanlog_service.log.reader import MAX_SEGMENTS_SEARCHED, LogReader, Window
from fanlog_service.log.store import LogStore
from fanlog_service.messages.model import as_message_time, published_at
from fanlog_service.platform import Platform
from fanlog_service.topics.model import Topic


def check_partition(topic: Topic, partition: int, field: str) -> None:
    if partition >= topic.partitions:
        raise Invalid(f"{field}: the topic's partitions are 0 to {topic.partitions - 1}")


class Positions:
    def __init__(self, platform: Platform, reader: LogReader) -> None:
        self._platform = platform
        self._reader = reader
        self._log = LogStore(platform)

    def resolve(
        self, topic: Topic, position: Position, field: str, *, retained: bool = True
    ) -> dict[int, int]:
        """The offset in each partition that the position speaks of.

        An offset that has been evicted becomes the earliest, unless `retained` is off.
        """
        partitions = list(range(topic.partitions))
        if position == "latest":
            return {partition: head.end for partition, head in self._log.heads(topic.id, partitions).items()}
        if isinstance(position, Point) and position.partition is not None and position.offset is not None:
            check_partition(topic, position.partition, f"{field}.partition")
            earliest, end = self._reader.window(topic, position.partition)
            if position.offset > end:
                raise Invalid(f"{field}.offset: it is past the partition's end, which is {end}")
            return {position.partition: max(position.offset, earliest if retained else 0)}
        windows = self._reader.windows(topic, partitions)
        if isinstance(position, Point) and position.time:
            time = position.time.timestamp()
            offsets = self._platform.parallel(lambda n: self.at_time(topic, n, windows[n], time), partitions)
            return dict(enumerate(offsets))
        return {partition: window.earliest for partition, window in windows.items()}

    def at_time(self, topic: Topic, partition: int, window: Window, time: float) -> int:
        """The first message published at or after `time`. Only append times are in order, so start there."""
        since = as_message_time(time)
        offset = self._reader.first_appended_since(topic, partition, window, since)
        for segment in islice(self._log.segments(topic.id, partition, offset), MAX_SEGMENTS_SEARCHED):
            for entry in segment.entries[max(0, offset - segment.first) :]:
                if published_at(entry.message_id) >= since:
                    return offset
                offset += 1
        return offset
