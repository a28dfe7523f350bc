"""Reading the log: what is retained, consecutive messages, and one message by its id."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from fanlog_service.log import retention
from fanlog_service.log.model import Entry, Segment
from fanlog_service.log.store import LogStore
from fanlog_service.messages.model import Message, Place, partition_of, published_at
from fanlog_service.messages.store import MessageStore
from fanlog_service.platform import Platform
from fanlog_service.topics.model import Topic

MAX_CHUNK_BYTES = 1024 * 1024
# How far past its publish time a message is looked for. It is further only after an outage.
MAX_SEGMENTS_SEARCHED = 500


class Window(NamedTuple):
    earliest: int
    end: int


class LoggedMessage(NamedTuple):
    offset: int
    entry: Entry
    message: Message


class LogChunk(NamedTuple):
    """Consecutive messages. Whatever lay between the offset asked for and `start` has expired."""

    start: int
    logged: list[LoggedMessage]

    @property
    def end(self) -> int:
        return self.start + len(self.logged)


class LogReader:
    def __init__(self, platform: Platform, acknowledged: Callable[[Topic, int], int]) -> None:
        """`acknowledged(topic, partition)` is for `untilAcked`: see `subscriptions.acknowledged`."""
        self._platform = platform
        self._log = LogStore(platform)
        self._messages = MessageStore(platform)
        self._acknowledged = acknowledged

    def window(self, topic: Topic, partition: int) -> Window:
        """Apply the topic's retention, and store the result so that it can never move back."""
        floor, head = self._log.extent(topic.id, partition)
        if floor == head.end:
            return Window(floor, floor)
        acknowledged = self._acknowledged(topic, partition) if topic.retention.until_acked else 0
        rule = retention.combined(topic.retention, head, acknowledged, self._platform.clock.now())
        earliest = self._log.search(topic.id, partition, range(floor, head.end), rule)
        if earliest > floor:
            self._log.raise_floor(topic.id, partition, earliest)
        return Window(earliest, head.end)

    def windows(self, topic: Topic, partitions: list[int]) -> dict[int, Window]:
        found = self._platform.parallel(lambda partition: self.window(topic, partition), partitions)
        return dict(zip(partitions, found, strict=True))

    def apply_retention(self, topic: Topic) -> None:
        self.windows(topic, list(range(topic.partitions)))

    def read(self, topic: Topic, partition: int, span: range, *, evicted_too: bool = False) -> LogChunk:
        """As much of `span`, which should lie in the window, as fits in one chunk.

        Fan-out passes `evicted_too`: retention does not excuse it from a message that is still stored.
        """
        found = list(self._entries(topic, partition, span, evicted_too))
        bodies = self._messages.get_logged([entry.message_id for _, entry in found if entry])
        start = found[0][0] if found else span.stop
        logged: list[LoggedMessage] = []
        for offset, entry in found:
            if entry and (message := bodies.get(entry.message_id)):
                logged.append(LoggedMessage(offset, entry, replace(message, place=Place(partition, offset))))
            elif logged:
                break
            else:
                start += 1
        if start > span.start and not evicted_too:
            self._log.raise_floor(topic.id, partition, start)
        return LogChunk(start, logged)

    def first_appended_since(self, topic: Topic, partition: int, window: Window, time: float) -> int:
        since = time - self._platform.settings.clock_skew_seconds
        return self._log.search(
            topic.id, partition, range(*window), lambda s: s.first if s.appended_at >= since else s.end
        )

    def find(self, topic: Topic, message_id: str) -> Message | None:
        """A retained message. It has no place while a standard one is still on its way to the log."""
        message = self._messages.get(message_id)
        if message is None or message.topic_id != topic.id:
            return None
        partition = message.place.partition if message.place else partition_of(message_id, topic.partitions)
        window = self.window(topic, partition)
        offset = (
            message.place.offset if message.place else self._offset_of(topic, partition, window, message_id)
        )
        if offset is None:
            return None if self._maybe_evicted(topic, partition, window, message_id) else message
        chunk = self.read(topic, partition, range(offset, offset + 1)) if offset >= window.earliest else None
        return chunk.logged[0].message if chunk and chunk.logged else None

    def _entries(
        self, topic: Topic, partition: int, span: range, evicted_too: bool
    ) -> Iterator[tuple[int, Entry | None]]:
        """Consecutive offsets. One that has expired comes without its entry."""
        now = self._platform.clock.now()
        expected, size = None, 0
        segments = self._log.segments(topic.id, partition, span.start, len(span)) if span else ()
        for segment in segments:
            if segment.first >= span.stop or expected not in (None, segment.first):
                return
            expired = segment.expires_at <= now and not evicted_too
            for offset, entry in _numbered(segment):
                if offset in span and expired:
                    yield offset, None
                elif offset in span:
                    if size and size + entry.size > MAX_CHUNK_BYTES:
                        return
                    size += entry.size
                    yield offset, entry
            if (expected := segment.end) >= span.stop:
                return

    def _offset_of(self, topic: Topic, partition: int, window: Window, message_id: str) -> int | None:
        start = self.first_appended_since(topic, partition, window, published_at(message_id))
        segments = islice(self._log.segments(topic.id, partition, start), MAX_SEGMENTS_SEARCHED)
        entries = (numbered for segment in segments for numbered in _numbered(segment))
        return next((offset for offset, e in entries if e.message_id == message_id and offset >= start), None)

    def _maybe_evicted(self, topic: Topic, partition: int, window: Window, message_id: str) -> bool:
        published = published_at(message_id)
        if published + topic.retention.max_age_seconds <= self._platform.clock.now():
            return True
        evicted = Window(0, window.earliest)
        return self.first_appended_since(topic, partition, evicted, published) < window.earliest


def _numbered(segment: Segment) -> Iterator[tuple[int, Entry]]:
    return enumerate(segment.entries, segment.first)
