"""Segments, heads and floors in the Log table."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from fanlog_service.aws.items import Item, Key
from fanlog_service.aws.table import ABSENT, When, Write, unchanged
from fanlog_service.log.model import Entry, Head, Segment
from fanlog_service.messages.store import GRACE_SECONDS
from fanlog_service.platform import Platform
from fanlog_service.topics.model import Topic
from fanlog_service.topology import LOG_TABLE

REMEMBERED_APPENDS = 20

_decode_segment = msgspec.msgpack.Decoder(Segment).decode


class Extent(NamedTuple):
    floor: int
    """Everything before this offset has been evicted. Later messages may have been too."""
    head: Head


def _head_key(topic_id: str, partition: int) -> Key:
    return Key(f"HEAD#{topic_id}#{partition}")


def _floor_key(topic_id: str, partition: int) -> Key:
    # Apart from the head, so that readers never conflict with the transactions of writers.
    return Key(f"FLOOR#{topic_id}#{partition}")


def _chain(topic_id: str, partition: int) -> str:
    return f"LOG#{topic_id}#{partition}"


def _sort_key(offset: int) -> str:
    return f"{offset:016d}"


def _head(item: Item | None) -> Head:
    return msgspec.json.decode(item["doc"], type=Head) if item else Head()


class LogStore:
    def __init__(self, platform: Platform) -> None:
        self._clock = platform.clock
        self._table = platform.table(LOG_TABLE)

    def heads(self, topic_id: str, partitions: Iterable[int]) -> dict[int, Head]:
        keys = {partition: _head_key(topic_id, partition) for partition in partitions}
        items = self._table.get_many(keys.values())
        return {partition: _head(items.get(key)) for partition, key in keys.items()}

    def extent(self, topic_id: str, partition: int) -> Extent:
        head_key, floor_key = _head_key(topic_id, partition), _floor_key(topic_id, partition)
        items = self._table.get_many([head_key, floor_key])
        head = _head(items.get(head_key))
        # The two are not read at one instant.
        return Extent(min(items[floor_key]["earliest"], head.end) if floor_key in items else 0, head)

    def appending(
        self, topic: Topic, partition: int, head: Head, entries: Sequence[Entry], names: Sequence[str] = ()
    ) -> list[Write]:
        """The two writes, for one transaction, that add a segment if `head` is still the head."""
        now = max(self._clock.now(), head.appended_at)
        expires_at = now + topic.retention.max_age_seconds
        segment = Segment(head.end, now, expires_at, head.total_bytes, tuple(entries), head.appended_at)
        moved = Head(
            segment.end,
            head.total_bytes + sum(entry.size for entry in entries),
            now,
            (*head.recent, *names)[-REMEMBERED_APPENDS:],
        )
        return [
            # A deleted topic's head is erased before its segments are, and a purge needs them all.
            self._putting(topic.id, partition, segment, ABSENT),
            self._table.put(
                _head_key(topic.id, partition),
                {"doc": msgspec.json.encode(moved), "rev": moved.end},
                unchanged(head.end),
            ),
        ]

    def append(
        self, topic: Topic, partition: int, runs: dict[str, Sequence[Entry]], exists: Callable[[], bool]
    ) -> int:
        """Append each named run that is not among the latest, and return the partition's end.

        `exists` is asked before a head is made, since the last one may have been erased with its topic.
        """

        def attempt() -> int:
            head = self.heads(topic.id, [partition])[partition]
            if not head.end and not exists():
                return 0
            names = [name for name, run in runs.items() if run and name not in head.recent]
            entries = [entry for name in names for entry in runs[name]]
            if entries:
                self._table.write(*self.appending(topic, partition, head, entries, names))
            return head.end + len(entries)

        return self._table.retrying(attempt)

    def extend_ttl(self, topic: Topic, partition: int, offset: int) -> None:
        """Keep the segment that holds `offset` for the topic's present age."""
        if segment := self._holder(topic.id, partition, offset):
            expires_at = segment.appended_at + topic.retention.max_age_seconds
            self._table.write(self._putting(topic.id, partition, replace(segment, expires_at=expires_at)))

    def raise_floor(self, topic_id: str, partition: int, earliest: int) -> None:
        rising = When("attribute_not_exists(pk) OR earliest < :earliest", {":earliest": earliest})
        self._table.try_write(
            self._table.put(_floor_key(topic_id, partition), {"earliest": earliest}, rising)
        )

    def segments(self, topic_id: str, partition: int, start: int, page_size: int = 100) -> Iterator[Segment]:
        """From the segment that holds `start`, or from the next one where TTL has left a hole."""
        holder = self._holder(topic_id, partition, start)
        if holder:
            yield holder
        items = self._table.query(_chain(topic_id, partition), after=_sort_key(start), page_size=page_size)
        yield from (_decode_segment(item["doc"]) for item in items)

    def segments_before(self, topic_id: str, partition: int, stop: int, page_size: int) -> Iterator[Segment]:
        """Those that start before the offset `stop`, the latest first."""
        items = self._table.query(
            _chain(topic_id, partition), after=_sort_key(stop), descending=True, page_size=page_size
        )
        return (_decode_segment(item["doc"]) for item in items)

    def erase_segments(self, topic_id: str, partition: int, segments: Iterable[Segment]) -> None:
        chain = _chain(topic_id, partition)
        self._table.write_each(self._table.delete(Key(chain, _sort_key(each.first))) for each in segments)

    def search(
        self, topic_id: str, partition: int, span: range, first_wanted: Callable[[Segment], int]
    ) -> int:
        """Bisect `span` for the first wanted offset, where all that follow a wanted one are wanted too.

        `first_wanted` gives a segment's first such offset, or its end if it has none. What TTL has
        deleted is not wanted.
        """
        low, high = span.start, span.stop
        # The answer is usually at the very start, so look there first.
        probe = low
        while low < high:
            segment = self._holder(topic_id, partition, probe)
            if segment is None:
                low = probe + 1
            elif (wanted := first_wanted(segment)) == segment.end:
                low = segment.end
            elif wanted > segment.first:
                return max(low, min(wanted, high))
            else:
                high = segment.first
            probe = (low + high) // 2
        return min(low, span.stop)

    def erase(self, topic_id: str, partitions: int) -> None:
        """Delete what never expires. Segments and bodies go by TTL."""
        keys = [key(topic_id, n) for n in range(partitions) for key in (_head_key, _floor_key)]
        self._table.write_each(map(self._table.delete, keys))

    def _putting(self, topic_id: str, partition: int, segment: Segment, when: When | None = None) -> Write:
        values = {"doc": msgspec.msgpack.encode(segment), "ttl": int(segment.expires_at + GRACE_SECONDS)}
        return self._table.put(Key(_chain(topic_id, partition), _sort_key(segment.first)), values, when)

    def _holder(self, topic_id: str, partition: int, offset: int) -> Segment | None:
        """A head can show before its segment does. To take that for TTL's work would evict new messages."""

        def read() -> Segment | None:
            upto = (_sort_key(0), _sort_key(offset))
            items = self._table.query(_chain(topic_id, partition), between=upto, descending=True, page_size=1)
            item = next(items, None)
            segment = _decode_segment(item["doc"]) if item else None
            return segment if segment and segment.end > offset else None

        return self._table.read_until(
            read, lambda segment: segment is not None or self._may_be_absent(topic_id, partition, offset)
        )

    def _may_be_absent(self, topic_id: str, partition: int, offset: int) -> bool:
        """Whether the offset is past the end, or in a hole that is old enough to be TTL's."""
        later = self._table.query(_chain(topic_id, partition), after=_sort_key(offset), page_size=1)
        if item := next(later, None):
            last_missing_at = _decode_segment(item["doc"]).previous_at
        else:
            head = self.heads(topic_id, [partition])[partition]
            last_missing_at = head.appended_at if offset < head.end else 0
        return last_missing_at + GRACE_SECONDS <= self._clock.now()
