"""A FIFO publish: bodies, log segments and deduplication records in one transaction."""

from collections import defaultdict
from collections.abc import Sequence

import msgspec

from fanlog_service.aws.items import Key
from fanlog_service.aws.table import ConditionFailed, When, Write
from fanlog_service.errors import NotFound, Throttled
from fanlog_service.ids import digest, shard
from fanlog_service.log.model import Entry
from fanlog_service.log.store import LogStore
from fanlog_service.messages.model import Content, Place, Publication, message_id, new_publication_id
from fanlog_service.messages.store import MessageStore
from fanlog_service.platform import Platform
from fanlog_service.publishing.rules import DEDUPLICATION_SECONDS
from fanlog_service.topics.model import Topic
from fanlog_service.topics.store import TopicStore
from fanlog_service.topology import LOG_TABLE

MAX_TRIES = 10


class Appended(msgspec.Struct, frozen=True, omit_defaults=True):
    message_id: str
    partition: int
    offset: int
    duplicate: bool = False


class FifoAppender:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._table = platform.table(LOG_TABLE)
        self._log = LogStore(platform)
        self._messages = MessageStore(platform)

    def append(
        self,
        account_id: str,
        topic: Topic,
        contents: Sequence[Content],
        names: Sequence[str | None],
        window: float = DEDUPLICATION_SECONDS,
    ) -> list[Appended]:
        """`names` are the deduplication ids. They are per account, so none can swallow another's message."""
        keys = [Key(f"DEDUP#{topic.id}#{digest(account_id, name)}") if name else None for name in names]
        for attempt in range(1, MAX_TRIES + 1):
            try:
                return self._append(topic, contents, keys, window)
            except ConditionFailed:
                self._platform.pause(attempt)
        latest = TopicStore(self._platform).get(topic.id)
        if latest is None or latest.deleted:
            raise NotFound("topic", topic.id)
        raise Throttled("the partition is past its limit of about 20 publish calls a second; batch messages")

    def _append(
        self, topic: Topic, contents: Sequence[Content], keys: Sequence[Key | None], window: float
    ) -> list[Appended]:
        now = self._platform.clock.now()
        publication_id = new_publication_id(now, self._platform.rng)
        partitions = [shard(content.group_id or "", topic.partitions) for content in contents]
        heads = self._log.heads(topic.id, set(partitions))
        seen = self._seen(keys, now)
        results: list[Appended] = []
        fresh: list[tuple[Content, Place]] = []
        entries: dict[int, list[Entry]] = defaultdict(list)
        writes: list[Write] = []
        for content, partition, key in zip(contents, partitions, keys, strict=True):
            if key and key in seen:
                results.append(msgspec.structs.replace(seen[key], duplicate=True))
                continue
            offset = heads[partition].end + len(entries[partition])
            appended = Appended(message_id(publication_id, len(fresh)), partition, offset)
            results.append(appended)
            fresh.append((content, Place(partition, offset)))
            entries[partition].append(Entry(appended.message_id, content.size))
            if key:
                seen[key] = appended
                writes.append(self._remembering(key, appended, now, window))
        if fresh:
            for partition, new in entries.items():
                writes += self._log.appending(topic, partition, heads[partition], new)
            publication = Publication(topic.id, tuple(c for c, _ in fresh), tuple(p for _, p in fresh))
            self._table.write(self._messages.adding(publication_id, publication, topic), *writes)
        return results

    def _seen(self, keys: Sequence[Key | None], now: float) -> dict[Key, Appended]:
        # TTL deletes late, so the window is judged here.
        return {
            key: msgspec.json.decode(item["doc"], type=Appended)
            for key, item in self._table.get_many(filter(None, keys)).items()
            if item["expires"] > now
        }

    def _remembering(self, key: Key, appended: Appended, now: float, window: float) -> Write:
        expires = now + window
        values = {"doc": msgspec.json.encode(appended), "expires": expires, "ttl": int(expires) + 1}
        return self._table.put(
            key, values, When("attribute_not_exists(pk) OR expires <= :now", {":now": now})
        )
