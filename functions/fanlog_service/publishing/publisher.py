"""Publishing, for callers and for the service's own events."""

from collections.abc import Sequence

from msgspec import UNSET, UnsetType

from fanlog_service.messages.model import (
    Content,
    Draft,
    Publication,
    TopicName,
    message_id,
    new_publication_id,
)
from fanlog_service.messages.store import MessageStore
from fanlog_service.platform import Platform
from fanlog_service.publishing.fifo import FifoAppender
from fanlog_service.publishing.rules import DEDUPLICATION_SECONDS, check_size
from fanlog_service.topics.model import Topic
from fanlog_service.web.model import Model


class Published(Model):
    """A FIFO topic adds the message's place in the log.

    For a repeated `deduplicationId` it adds `duplicate: true`: nothing was stored, and the rest is the first
    message's.
    """

    message_id: str
    partition: int | UnsetType = UNSET
    offset: int | UnsetType = UNSET
    duplicate: bool | UnsetType = UNSET


class Publisher:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._messages = MessageStore(platform)
        self._fifo = FifoAppender(platform)

    def publish(
        self,
        account_id: str,
        topic: Topic,
        drafts: Sequence[Draft],
        *,
        lifecycle: bool = False,
        by_name: bool = False,
    ) -> list[Published]:
        """Store up to ten drafts that `check_draft` accepts, all or none."""
        contents = tuple(Content.of(draft, lifecycle) for draft in drafts)
        return self.store(account_id, topic, contents, [d.deduplication_id for d in drafts], by_name=by_name)

    def store(
        self,
        account_id: str,
        topic: Topic,
        contents: tuple[Content, ...],
        deduplication_ids: Sequence[str | None],
        *,
        by_name: bool,
        window: float = DEDUPLICATION_SECONDS,
    ) -> list[Published]:
        check_size(contents)
        if topic.fifo:
            published = [
                Published(found.message_id, found.partition, found.offset, found.duplicate or UNSET)
                for found in self._fifo.append(account_id, topic, contents, deduplication_ids, window)
            ]
        else:
            publication_id = new_publication_id(self._platform.clock.now(), self._platform.rng)
            named = TopicName(topic.owner_id, topic.name) if by_name else None
            self._messages.add(publication_id, Publication(topic.id, contents, named=named), topic)
            published = [Published(message_id=message_id(publication_id, n)) for n in range(len(contents))]
        self._platform.telemetry.count("Published", len(published))
        return published
