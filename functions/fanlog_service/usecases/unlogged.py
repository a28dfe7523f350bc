"""The job for messages whose topic was deleted before they reached its log.

A publisher may have had the topic's name in its cache after the name passed to a new topic. Those messages
move to the new topic, and the rest are erased.
"""

from msgspec.structs import replace

from fanlog_service.aws.items import Item
from fanlog_service.fanout.slices import start_once
from fanlog_service.jobs.fanout import FanOut, IndexReferences, MoveOrEraseUnlogged
from fanlog_service.jobs.model import Job, Step
from fanlog_service.jobs.store import JobStore
from fanlog_service.messages.model import Message, Publication
from fanlog_service.messages.references import ReferenceIndex
from fanlog_service.messages.store import MessageStore, messages_in, publication_in
from fanlog_service.platform import Platform
from fanlog_service.publishing.fifo import FifoAppender
from fanlog_service.topics.deleted import DeletedTopic, DeletedTopics
from fanlog_service.topics.model import Topic
from fanlog_service.topics.store import TopicStore

SLICE = 100
# Message times are cut to the millisecond.
_ROUNDING_SECONDS = 0.001


class UnloggedMessages:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._topics = TopicStore(platform)
        self._deleted = DeletedTopics(platform)
        self._messages = MessageStore(platform)
        self._references = ReferenceIndex(platform)
        self._fifo = FifoAppender(platform)
        self._jobs = JobStore(platform)

    def move_or_erase(self, task: MoveOrEraseUnlogged, job: Job) -> Step:
        """`processed` counts the publish calls that moved, and `skipped` those that were erased."""
        stored = sorted(self._messages.items_of(task.message_ids[:SLICE]), key=lambda item: item["pk"])
        items = []
        for item in stored:
            if (topic_id := publication_in(item).topic_id) == task.topic_id:
                items.append(item)
            else:
                # An earlier run of this slice moved it, and may have got no further.
                self._fan_out(topic_id, tuple(message.id for message in messages_in(item)))
        deleted = self._deleted.get(task.topic_id)
        lost = [item for item in items if not (task.untouched and deleted and self._move(item, deleted))]
        if deleted:
            self._references.erase(deleted.owner_id, (each for item in lost for each in messages_in(item)))
        self._messages.erase(lost)
        rest = task.message_ids[SLICE:]
        return Step(replace(task, message_ids=rest) if rest else None, len(items) - len(lost), len(lost))

    def _move(self, item: Item, deleted: DeletedTopic) -> bool:
        """Say whether it had another topic to go to."""
        publication, messages = publication_in(item), messages_in(item)
        successor = self._successor(publication, messages[0], deleted)
        if successor is None:
            return False
        ids = tuple(message.id for message in messages)
        if successor.fifo:
            # They have no group, and an id cannot be given an offset afterwards, so they are published anew.
            contents = [replace(content, group_id=successor.name) for content in publication.contents]
            self._fifo.append(successor.owner_id, successor, contents, ids)
            self._messages.erase([item])
        else:
            self._messages.add(item["pk"], replace(publication, topic_id=successor.id), successor)
            self._fan_out(successor.id, ids)
        return True

    def _fan_out(self, topic_id: str, ids: tuple[str, ...]) -> None:
        """A rewritten item does not pass through the stream again."""
        start_once(self._jobs, FanOut(topic_id, ids, unlogged=ids))
        start_once(self._jobs, IndexReferences(topic_id, ids))

    def _successor(self, publication: Publication, first: Message, deleted: DeletedTopic) -> Topic | None:
        """What was published before the new topic existed was meant for the old one, and its subscribers."""
        name = publication.named
        topic = self._topics.named(name.account_id, name.name) if name else None
        if topic is None or topic.id == publication.topic_id:
            return None
        slack = self._platform.settings.clock_skew_seconds + _ROUNDING_SECONDS
        return topic if first.published_at >= max(deleted.deleted_at, topic.created_at - slack) else None
