"""Topics in the Control table."""

from collections.abc import Callable, Iterable, Iterator

import msgspec
from msgspec.structs import replace

from fanlog_service.accounts.model import Account, Usage
from fanlog_service.accounts.sessions import SessionStore
from fanlog_service.accounts.store import AccountStore, account_partition
from fanlog_service.aws.items import Key
from fanlog_service.aws.table import ABSENT, When, Write, unchanged
from fanlog_service.errors import NotFound
from fanlog_service.jobs.store import JobStore
from fanlog_service.platform import Platform
from fanlog_service.topics.deleted import DeletedTopics
from fanlog_service.topics.model import REMEMBERED_CHANGES, RemoveTopic, Topic
from fanlog_service.topology import CONTROL_TABLE

_NAME = "TOPIC#"
_decode = msgspec.json.Decoder(Topic).decode


def topic_partition(topic_id: str) -> str:
    """Where a topic and its subscriptions live."""
    return f"TOPIC#{topic_id}"


def _key(topic_id: str) -> Key:
    return Key(topic_partition(topic_id), "TOPIC")


def _name_key(account_id: str, name: str) -> Key:
    return Key(account_partition(account_id), _NAME + name)


class TopicStore:
    def __init__(self, platform: Platform) -> None:
        self._table = platform.table(CONTROL_TABLE)
        self._accounts = AccountStore(platform)
        self._jobs = JobStore(platform)
        self._sessions = SessionStore(platform)
        self._deleted = DeletedTopics(platform)

    def get(self, topic_id: str) -> Topic | None:
        """The topic, even one that is being deleted: `Topic.allows` refuses everything there."""
        item = self._table.get(_key(topic_id))
        return _decode(item["doc"]) if item else None

    def transact_get(self, topic_id: str) -> Topic | None:
        """For a job that was started in the same transaction as a change to the topic."""
        items = self._table.transact_get([_key(topic_id)])
        return next((_decode(item["doc"]) for item in items.values()), None)

    def get_many(self, topic_ids: Iterable[str]) -> dict[str, Topic]:
        items = self._table.get_many(map(_key, topic_ids))
        return {topic.id: topic for topic in (_decode(item["doc"]) for item in items.values())}

    def get_available(self, topic_ids: Iterable[str]) -> list[Topic]:
        """Those that one call returns. A topic that is left out may only have been throttled."""
        return [_decode(item["doc"]) for item in self._table.get_available(map(_key, topic_ids))]

    def named(self, account_id: str, name: str) -> Topic | None:
        topic_id = self.id_of(account_id, name)
        return self.get(topic_id) if topic_id else None

    def id_of(self, account_id: str, name: str) -> str | None:
        entry = self._table.get(_name_key(account_id, name))
        return str(entry["topic"]) if entry else None

    def names(self, account_id: str, after_name: str | None, page_size: int) -> Iterator[tuple[str, str]]:
        """The names of the account's topics, in order, each with its topic's id."""
        after = None if after_name is None else _NAME + after_name
        partition = account_partition(account_id)
        entries = self._table.query(partition, prefix=_NAME, after=after, page_size=page_size)
        return ((entry["sk"].removeprefix(_NAME), entry["topic"]) for entry in entries)

    def create(self, topic: Topic, owner: Account) -> Topic:
        """Return the new topic, or the one that already has its name."""

        def attempt() -> Topic:
            if existing := self.named(owner.id, topic.name):
                return existing
            self._table.write(
                self.saving(topic, topic.id),
                self._table.put(_name_key(owner.id, topic.name), {"topic": topic.id}, ABSENT),
                *self._accounts.charge(owner, Usage(topics=1)),
            )
            return topic

        return self._table.retrying(attempt)

    def change(self, topic_id: str, change: Callable[[Topic | None], Topic], *also: Write) -> Topic:
        def attempt() -> Topic:
            topic = change(self.get(topic_id))
            self._table.write(self.saving(topic, topic_id), *also)
            return topic

        return self._table.retrying(attempt)

    def saving(self, topic: Topic, changed_id: str) -> Write:
        """The write that moves a topic from the version that was read to the next, noting what changed."""
        changes = (*topic.changes, changed_id)[-REMEMBERED_CHANGES:]
        saved = replace(topic, version=topic.version + 1, changes=changes)
        values = {"doc": msgspec.json.encode(saved), "rev": saved.version}
        if topic.deleted:
            values["gone"] = 1
        return self._table.put(_key(topic.id), values, unchanged(topic.version))

    def not_deleted(self, topic_id: str) -> Write:
        """The check that a topic has not been deleted. Unlike `saving`, it loses no race to other changes."""
        return self._table.check(_key(topic_id), When("attribute_exists(pk) AND attribute_not_exists(gone)"))

    def delete(self, topic_id: str, cutover: Callable[[], float], *more: Write) -> None:
        """Hide the topic and free its name at once. A job removes the rest.

        `cutover` gives the moment after which a message was certainly not published to the living topic.
        """

        def attempt() -> None:
            topic = self.get(topic_id)
            if topic is None or topic.deleted:
                raise NotFound("topic", topic_id)
            self._table.write(
                self.saving(replace(topic, deleted=True), topic_id),
                self._table.delete(_name_key(topic.owner_id, topic.name)),
                *self._accounts.adjust(topic.owner_id, Usage(topics=-1)),
                self._sessions.revoking_all(topic_id),
                *self._deleted.adding(topic, cutover()),
                *more,
                self._jobs.starting(RemoveTopic(topic_id)),
            )

        self._table.retrying(attempt)

    def erase(self, topic_id: str) -> None:
        self._table.write(self._table.delete(_key(topic_id)))
