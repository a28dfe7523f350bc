"""Finding a topic's retained messages by time, event type and reference, across its partitions."""

import heapq
from collections.abc import Iterator
from math import inf
from typing import NamedTuple

from msgspec.structs import replace

from fanlog_service.aws.table import chunks
from fanlog_service.clock import as_datetime
from fanlog_service.log.model import Entry, Point, Position
from fanlog_service.log.positions import Positions
from fanlog_service.log.reader import LogReader
from fanlog_service.log.store import LogStore
from fanlog_service.messages.event_types import is_chosen
from fanlog_service.messages.model import Message, Place, as_message_time, published_at
from fanlog_service.messages.references import ReferenceIndex
from fanlog_service.messages.store import MessageStore
from fanlog_service.platform import Platform
from fanlog_service.topics.model import Topic
from fanlog_service.web.paging import BYTES_PER_WEIGHT, weighing

Found = Iterator[tuple[str, Message | None]]

# A standard topic's log is only roughly in the order of publishing. This outlasts two failed appends.
DISORDER_SECONDS = 120
# Toward what one page may examine. A reference costs a search of the log for its offset.
REFERENCE_WEIGHT = 20
_BODIES_AT_ONCE = 50
REFERENCES_AT_ONCE = 20
_SEGMENTS_AT_ONCE = 100
# The latest time that a message's id can hold.
_END_OF_TIME = 16**11 // 1000


class Criteria(NamedTuple):
    since: float | None = None
    until: float | None = None
    """Exclusive."""
    event_type: str | None = None
    """A name or a pattern."""
    client_ref: str | None = None

    def spans(self, message_id: str) -> bool:
        since = -inf if self.since is None else as_message_time(self.since)
        return since <= published_at(message_id) < (inf if self.until is None else self.until)

    def admit(self, message: Message) -> bool:
        patterns = [self.event_type] if self.event_type else None
        return self.spans(message.id) and is_chosen(message.content.event_type, patterns)


class LogSearch:
    def __init__(self, platform: Platform, reader: LogReader) -> None:
        self._platform = platform
        self._reader = reader
        self._positions = Positions(platform, reader)
        self._log = LogStore(platform)
        self._messages = MessageStore(platform)
        self._references = ReferenceIndex(platform)

    def by_reference(
        self, topic: Topic, criteria: Criteria, after: str | None, *, newest_first: bool
    ) -> Found:
        """A position is a message's id."""
        until = _END_OF_TIME if criteria.until is None else criteria.until
        # A millisecond early, since a time may be rounded down on its way into a key.
        low, high = (min(max(time, 0), _END_OF_TIME) for time in ((criteria.since or 0) - 0.001, until))
        listed = self._references.message_ids(
            topic, criteria.client_ref or "", (low, high), after, newest_first
        )
        for ids in chunks(listed, REFERENCES_AT_ONCE):
            found = self._platform.parallel(lambda each: self._reader.find(topic, each), ids)
            for message_id, message in zip(ids, found, strict=True):
                wanted = message if message and criteria.admit(message) else None
                yield from weighing(message_id, wanted, REFERENCE_WEIGHT)

    def newest_first(self, topic: Topic, criteria: Criteria, after: str | None) -> Found:
        """A position holds the offset before which each partition is still to be read."""
        starts = self._offsets_at(topic, criteria.since)
        if after:
            stops = [int(offset, 16) for offset in after.split(".")]
        elif criteria.until is None:
            stops = [head.end for head in self._log.heads(topic.id, range(topic.partitions)).values()]
        else:
            stops = self._offsets_at(topic, criteria.until + DISORDER_SECONDS)
        partitions = [self._backward(topic, n, range(starts[n], stops[n])) for n in range(topic.partitions)]
        entries = heapq.merge(*partitions, key=lambda each: published_at(each[1].message_id), reverse=True)
        marks = [f"{stop:x}" for stop in stops]
        for some in chunks(entries, _BODIES_AT_ONCE):
            bodies = self._messages.get_logged(
                [x.message_id for _, x in some if criteria.spans(x.message_id)]
            )
            for place, entry in some:
                marks[place.partition] = f"{place.offset:x}"
                message = bodies.get(entry.message_id)
                wanted = replace(message, place=place) if message and criteria.admit(message) else None
                yield from weighing(
                    ".".join(marks), wanted, 1 + entry.size // BYTES_PER_WEIGHT if message else 1
                )

    def _offsets_at(self, topic: Topic, time: float | None) -> list[int]:
        position: Position = (
            "earliest" if time is None else Point(as_datetime(min(max(time, 0), _END_OF_TIME)))
        )
        offsets = self._positions.resolve(topic, position, "from")
        return [offsets[partition] for partition in range(topic.partitions)]

    def _backward(self, topic: Topic, partition: int, span: range) -> Iterator[tuple[Place, Entry]]:
        if not span:
            return
        page_size = max(2, _SEGMENTS_AT_ONCE // topic.partitions)
        for segment in self._log.segments_before(topic.id, partition, span.stop, page_size):
            if segment.expires_at > self._platform.clock.now():
                for offset in reversed(range(max(segment.first, span.start), min(segment.end, span.stop))):
                    yield Place(partition, offset), segment.entries[offset - segment.first]
            if segment.first <= span.start:
                return
