from collections.abc import Callable, Iterator
from contextlib import suppress

from msgspec.structs import replace

from fanlog_service.accounts.model import Caller
from fanlog_service.aws.table import Write, chunks
from fanlog_service.errors import NotFound
from fanlog_service.ids import new_id
from fanlog_service.jobs.store import JobStore
from fanlog_service.log.reader import LogReader
from fanlog_service.platform import Platform
from fanlog_service.topics.deleted import DeletedTopics
from fanlog_service.topics.model import (
    DEFAULT_PARTITIONS,
    MAX_PARTITIONS,
    AccessPolicy,
    Retention,
    Topic,
)
from fanlog_service.topics.store import TopicStore
from fanlog_service.usecases import rights
from fanlog_service.usecases.cutover import Cutover
from fanlog_service.usecases.purge import Purge, Purger
from fanlog_service.usecases.repeats import Stated, require_same
from fanlog_service.usecases.topic_requests import NewTopic, TopicPatch
from fanlog_service.web.paging import Listing
from fanlog_service.web.patch import patched

Edit = Callable[[Topic], Topic]

_TOPICS_AT_ONCE = 101
_NAMES_AT_ONCE = 2000
# Toward what one page may examine. A name is about a hundred bytes.
_NAMES_PER_WEIGHT = 10


class TopicUseCases:
    def __init__(self, platform: Platform, reader: LogReader) -> None:
        self._platform = platform
        self._reader = reader
        self._topics = TopicStore(platform)
        self._cutover = Cutover(platform)
        self._deleted = DeletedTopics(platform)
        self._jobs = JobStore(platform)

    def create(
        self, caller: Caller, wanted: NewTopic, stated: Stated = None, complete: Edit = lambda topic: topic
    ) -> tuple[Topic, bool]:
        """The topic, and whether it is new. `complete` adds to a new one what `wanted` has no field for."""
        account = rights.account(caller, "write")
        kind = wanted.type or "standard"
        draft = Topic(
            id=new_id("top", self._platform.rng),
            owner_id=account.id,
            name=wanted.name,
            type=kind,
            partitions=wanted.partitions or DEFAULT_PARTITIONS[kind],
            retention=wanted.retention or Retention(),
            access_policy=wanted.access_policy or AccessPolicy(),
            created_at=self._platform.clock.now(),
        )
        topic = self._topics.create(complete(draft), account)
        # From then on, a message that is published by this name cannot be taken for its last topic's.
        self._cutover.wait_for(self._deleted.name_freed_at(account.id, topic.name))
        existing = NewTopic(topic.name, topic.type, topic.partitions, topic.retention, topic.access_policy)
        require_same(_normalised(wanted), _normalised(existing), f"the topic {topic.name}", stated)
        return topic, topic.id == draft.id

    def find(self, caller: Caller, name: str) -> Topic | None:
        return self._topics.named(rights.account(caller, "read").id, name)

    def list_own(self, caller: Caller, search: str) -> Listing[Topic]:
        """Those whose names contain `search`. Only the names of the others are read."""
        account, text = rights.account(caller, "read"), search.lower()

        def examined(after: str | None) -> Iterator[tuple[str, str | None]]:
            names = self._topics.names(account.id, after, _NAMES_AT_ONCE if text else _TOPICS_AT_ONCE)
            for number, (name, topic_id) in enumerate(names, 1):
                if text in name.lower():
                    yield name, topic_id
                elif number % _NAMES_PER_WEIGHT == 0:
                    yield name, None

        def entries(after: str | None) -> Iterator[tuple[str, Topic | None]]:
            for chunk in chunks(examined(after), _TOPICS_AT_ONCE):
                topics = self._topics.get_many(topic_id for _, topic_id in chunk if topic_id)
                yield from ((name, topics.get(topic_id or "")) for name, topic_id in chunk)

        return entries

    def get(self, caller: Caller, topic_id: str) -> Topic:
        return rights.topic(caller, "see", topic_id, self._topics.get(topic_id))

    def update(self, caller: Caller, topic_id: str, patch: TopicPatch) -> Topic:
        def merged(topic: Topic) -> Topic:
            retention = patched(topic.retention, patch.retention, "retention")
            access_policy = patched(topic.access_policy, patch.access_policy, "accessPolicy")
            return replace(topic, retention=retention, access_policy=access_policy)

        return self.edit(caller, topic_id, merged)

    def edit(self, caller: Caller, topic_id: str, edit: Edit, *also: Write) -> Topic:
        def change(current: Topic | None) -> Topic:
            topic = rights.topic(caller, "manage", topic_id, current)
            new = edit(topic)
            if new.retention != topic.retention:
                # Eviction is worked out on reading, so a looser policy would bring messages back.
                self._reader.apply_retention(topic)
            at = self._cutover.choose(topic.access_changed_at)
            return replace(new, access_policy=topic.access_policy).with_access(new.access_policy, at)

        changed = self._topics.change(topic_id, change, *also)
        self._cutover.wait_for(changed.access_changed_at)
        return changed

    def delete(self, caller: Caller, topic_id: str) -> None:
        rights.topic(caller, "manage", topic_id, self._topics.get(topic_id))
        self._topics.delete(topic_id, lambda: self._cutover.choose(0))

    def purge(self, caller: Caller, topic_id: str) -> str:
        """Delete the topic unless that has been done, and return the id of the job that erases the rest."""
        account_id, found = rights.account(caller, "write").id, self._topics.get(topic_id)
        if found and not found.deleted:
            rights.topic(caller, "manage", topic_id, found)
            # In one transaction, since a caller that has only the name could not ask again.
            job = self._jobs.new(Purge(topic_id, account_id, found.partitions), account_id)
            with suppress(NotFound):
                self._topics.delete(topic_id, lambda: self._cutover.choose(0), self._jobs.adding(job))
                return job.id
        known = found or self._deleted.get(topic_id)
        if known and known.owner_id == account_id:
            partitions = known.partitions
        elif not known and Purger(self._platform).has_letters_of(account_id, topic_id):
            # It was deleted too long ago for a record. Nobody can read its log, so erasing that harms nobody.
            partitions = MAX_PARTITIONS
        else:
            raise NotFound("topic", topic_id)
        return self._jobs.start(Purge(topic_id, account_id, partitions), account_id)


def _normalised(topic: NewTopic) -> NewTopic:
    """An access policy means the same in any order."""
    if (policy := topic.access_policy) is None:
        return topic
    publish, subscribe = (tuple(sorted(set(accounts))) for accounts in (policy.publish, policy.subscribe))
    return replace(topic, access_policy=AccessPolicy(publish, subscribe))
