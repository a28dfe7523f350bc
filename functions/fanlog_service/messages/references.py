"""Finds messages by `clientRef`. Fan-out writes these items, so that publishing stays one write."""

import heapq
from collections.abc import Iterable, Iterator

from fanlog_service.aws.items import Key
from fanlog_service.aws.table import MAX_WRITES, chunks
from fanlog_service.ids import digest, shard, time_hex
from fanlog_service.messages.model import Message, publication_of
from fanlog_service.messages.store import expiry
from fanlog_service.platform import Platform
from fanlog_service.topics.model import Topic
from fanlog_service.topology import LOG_TABLE

# A publisher may give every message the same reference, and one key takes only 1,000 writes a second.
SHARDS = 16


def _partition(owner_id: str, client_ref: str, number: int) -> str:
    # By account rather than by topic, so that a reference can be looked for among all of its customers.
    return f"REF#{digest(owner_id, client_ref)}#{number}"


class ReferenceIndex:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._table = platform.table(LOG_TABLE)

    def add(self, topic: Topic, messages: Iterable[Message]) -> None:
        writes = (
            self._table.put(key, {"ttl": expiry(publication_of(message.id), topic)})
            for key, message in _keyed(topic.owner_id, messages)
        )
        self._platform.parallel(self._table.write_each, chunks(writes, MAX_WRITES))

    def erase(self, owner_id: str, messages: Iterable[Message]) -> None:
        self._table.write_each(self._table.delete(key) for key, _ in _keyed(owner_id, messages))

    def message_ids(
        self, topic: Topic, client_ref: str, times: tuple[float, float], after: str | None, descending: bool
    ) -> Iterator[str]:
        """Of those published within `times`, in the order of publishing. Some may have left the log."""
        low, high = (f"{topic.id}#msg_{time_hex(time)}" for time in times)
        span, position = (low, high + "~"), after and f"{topic.id}#{after}"
        entries = self._entries(topic.owner_id, client_ref, span, position, descending)
        return (entry.partition("#")[2] for entry in entries)

    def of_account(self, owner_id: str, client_ref: str, after: str | None) -> Iterator[str]:
        """Each as `<topic>#<message>`: topic by topic, and newest first within each."""
        return self._entries(owner_id, client_ref, None, after, descending=True)

    def _entries(
        self,
        owner_id: str,
        client_ref: str,
        span: tuple[str, str] | None,
        after: str | None,
        descending: bool,
    ) -> Iterator[str]:
        shards = [
            self._table.query(
                _partition(owner_id, client_ref, number),
                between=span,
                after=after,
                descending=descending,
                page_size=25,
            )
            for number in range(SHARDS)
        ]
        items = heapq.merge(*shards, key=lambda item: item["sk"], reverse=descending)
        return (item["sk"] for item in items)


def _keyed(owner_id: str, messages: Iterable[Message]) -> Iterator[tuple[Key, Message]]:
    for message in messages:
        if client_ref := message.content.client_ref:
            partition = _partition(owner_id, client_ref, shard(message.id, SHARDS))
            yield Key(partition, f"{message.topic_id}#{message.id}"), message
