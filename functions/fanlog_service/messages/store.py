"""The Messages table: the only copy of a retained body. The log holds references into it."""

from collections.abc import Iterable, Sequence

import msgspec

from fanlog_service.aws.items import Item, Key
from fanlog_service.aws.table import PRESENT, Write
from fanlog_service.clock import DAY
from fanlog_service.messages.model import (
    Message,
    Publication,
    is_message_id,
    message_id,
    publication_of,
    published_at,
)
from fanlog_service.platform import Platform
from fanlog_service.topics.model import Topic
from fanlog_service.topology import MESSAGES_TABLE

# Bodies outlive their retention, so that fan-out can still catch up after an outage.
GRACE_SECONDS = 3 * DAY

_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(Publication).decode


def messages_in(item: Item) -> list[Message]:
    return publication_in(item).messages(item["pk"])


def publication_in(item: Item) -> Publication:
    return _decode(item["doc"])


def has_stale_expiry(item: Item, topic: Topic) -> bool:
    """A standard body must not outlive its log entry either, or no purge could find it."""
    due = expiry(item["pk"], topic)
    return bool(item["ttl"] < due or (item["ttl"] > due and not topic.fifo))


def expiry(publication_id: str, topic: Topic) -> int:
    return int(published_at(message_id(publication_id, 0)) + topic.retention.max_age_seconds + GRACE_SECONDS)


class MessageStore:
    def __init__(self, platform: Platform) -> None:
        self._clock = platform.clock
        self._table = platform.table(MESSAGES_TABLE)

    def adding(self, publication_id: str, publication: Publication, topic: Topic) -> Write:
        """Unconditional: the id is new, and botocore's own retry then writes the same item."""
        values = {"doc": _encode(publication), "ttl": expiry(publication_id, topic)}
        return self._table.put(Key(publication_id), values)

    def add(self, publication_id: str, publication: Publication, topic: Topic) -> None:
        self._table.write(self.adding(publication_id, publication, topic))

    def extend_ttl(self, item: Item, topic: Topic) -> None:
        ttl = {"ttl": expiry(item["pk"], topic)}
        self._table.try_write(self._table.update(Key.of(item), assign=ttl, when=PRESENT))

    def erase(self, items: Iterable[Item]) -> None:
        self._table.write_each(self._table.delete(Key.of(item)) for item in items)

    def items_of(self, message_ids: Iterable[str]) -> list[Item]:
        keys = (Key(publication_of(message_id)) for message_id in message_ids)
        return list(self._table.get_many(keys).values())

    def get(self, message_id: str) -> Message | None:
        """For any text."""
        return self.get_many([message_id]).get(message_id) if is_message_id(message_id) else None

    def get_many(self, message_ids: Iterable[str]) -> dict[str, Message]:
        """These messages, and the others of their calls."""
        return {message.id: message for item in self.items_of(message_ids) for message in messages_in(item)}

    def get_logged(self, message_ids: Sequence[str]) -> dict[str, Message]:
        """Like `get_many`, but only TTL explains an absence: a FIFO body can show after its log entry."""
        since = self._clock.now() - GRACE_SECONDS
        recent = {message_id for message_id in message_ids if published_at(message_id) > since}
        return self._table.read_until(
            lambda: self.get_many(message_ids), lambda found: recent <= found.keys()
        )
