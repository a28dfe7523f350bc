"""Finds messages by `clientRef`. Fan-out writes these items, so that publishing stays one write."""

from collections.abc import Iterable, Iterator

from fanlog_service.aws.items import Key
from fanlog_service.ids import digest, time_hex
from fanlog_service.messages.model import Message, publication_of
from fanlog_service.messages.store import expiry
from fanlog_service.platform import Platform
from fanlog_service.topics.model import Topic
from fanlog_service.topology import LOG_TABLE


def _partition(owner_id: str, client_ref: str) -> str:
    # By account rather than by topic, so that one read can find a reference among all of its customers.
    return f"REF#{digest(owner_id, client_ref)}"


class ReferenceIndex:
    def __init__(self, platform: Platform) -> None:
        self._table = platform.table(LOG_TABLE)

    def add(self, topic: Topic, messages: Iterable[Message]) -> None:
        self._table.write_each(
            self._table.put(key, {"ttl": expiry(publication_of(message.id), topic)})
            for key, message in _keyed(topic.owner_id, messages)
        )

    def erase(self, owner_id: str, messages: Iterable[Message]) -> None:
        self._table.write_each(self._table.delete(key) for key, _ in _keyed(owner_id, messages))

    def message_ids(
        self, topic: Topic, client_ref: str, times: tuple[float, float], after: str | None, descending: bool
    ) -> Iterator[str]:
        """Of those published within `times`, in the order of publishing. Some may have left the log."""
        low, high = (f"{topic.id}#msg_{time_hex(time)}" for time in times)
        items = self._table.query(
            _partition(topic.owner_id, client_ref),
            between=(low, high + "~"),
            after=after and f"{topic.id}#{after}",
            descending=descending,
            page_size=200,
        )
        return (item["sk"].partition("#")[2] for item in items)


def _keyed(owner_id: str, messages: Iterable[Message]) -> Iterator[tuple[Key, Message]]:
    for message in messages:
        if client_ref := message.content.client_ref:
            yield Key(_partition(owner_id, client_ref), f"{message.topic_id}#{message.id}"), message
