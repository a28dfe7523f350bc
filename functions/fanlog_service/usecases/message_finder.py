"""Finding a retained message among all of an account's own topics."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from fanlog_service.accounts.model import Account, Caller
from fanlog_service.aws.table import chunks
from fanlog_service.log.reader import LogReader
from fanlog_service.log.search import REFERENCE_WEIGHT, REFERENCES_AT_ONCE
from fanlog_service.messages.model import Message, own_message_id
from fanlog_service.messages.references import ReferenceIndex
from fanlog_service.messages.store import MessageStore
from fanlog_service.platform import Platform
from fanlog_service.topics.model import Topic
from fanlog_service.topics.store import TopicStore
from fanlog_service.usecases import rights
from fanlog_service.web.paging import Listing, weighing


class Located(NamedTuple):
    topic: Topic
    message: Message


class MessageFinder:
    def __init__(self, platform: Platform, reader: LogReader) -> None:
        self._platform = platform
        self._reader = reader
        self._topics = TopicStore(platform)
        self._messages = MessageStore(platform)
        self._references = ReferenceIndex(platform)

    def by_id(self, caller: Caller, message_id: str) -> Located | None:
        account = rights.account(caller, "read")
        message_id = own_message_id(message_id)
        stored = self._messages.get(message_id)
        return self._retained(account, [(stored.topic_id, message_id)])[0] if stored else None

    def by_reference(self, caller: Caller, client_ref: str) -> Listing[Located]:
        account = rights.account(caller, "read")

        def entries(after: str | None) -> Iterator[tuple[str, Located | None]]:
            listed = self._references.of_account(account.id, client_ref, after)
            for some in chunks(listed, REFERENCES_AT_ONCE):
                found = self._retained(account, [entry.split("#") for entry in some])
                for position, each in zip(some, found, strict=True):
                    yield from weighing(position, each, REFERENCE_WEIGHT)

        return entries

    def _retained(self, account: Account, ids: Sequence[Sequence[str]]) -> list[Located | None]:
        """For each topic's id and message's id."""
        topics = self._topics.get_many(topic_id for topic_id, _ in ids)

        def find(pair: Sequence[str]) -> Located | None:
            topic = topics.get(pair[0])
            if topic is None or not topic.allows(account.id, "manage"):
                return None
            message = self._reader.find(topic, pair[1])
            return Located(topic, message) if message else None

        return self._platform.parallel(find, ids)
