"""The first steps of fan-out, shared by standard topics that have few messages each in a stream batch.

Nothing here fails or is tried again. What a step leaves undone, the topic then does by itself.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from fanlog_service.aws.table import MAX_KEYS, chunks
from fanlog_service.fanout.sequencing import ENTRIES_PER_APPEND, SequenceQueue
from fanlog_service.log.signal import has_signal
from fanlog_service.messages.model import Message
from fanlog_service.platform import Platform
from fanlog_service.topics.model import Topic
from fanlog_service.topics.store import TopicStore


class Logged(NamedTuple):
    """How far the shared steps took one topic."""

    unlogged: tuple[str, ...]
    """The ids of its messages that may not have been queued for the log."""
    topic: Topic | None
    """The topic as it was read after all of them had been queued, if it was."""


def is_thin(messages: Sequence[Message]) -> bool:
    """Whether they make at most one append for each partition. A FIFO message is in the log already."""
    return len(messages) <= ENTRIES_PER_APPEND and not any(message.place for message in messages)


class ThinTopics:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._topics = TopicStore(platform)
        self._sequence = SequenceQueue(platform)

    def log(self, messages: Mapping[str, Sequence[Message]]) -> dict[str, Logged]:
        """Queue each topic's messages for its log. A topic that is left out starts from the beginning."""
        # Whether to signal depends on the subscriptions, and loading one topic's would delay all the others.
        topics = [
            topic for topic in self._read(messages).values() if not (topic.deleted or has_signal(topic))
        ]
        try:
            unlogged = self._sequence.append_each([(topic, messages[topic.id]) for topic in topics])
        except Exception as error:
            # Each topic makes the same appends again, and the queue drops those that it has.
            self._platform.telemetry.log.warning("topics not logged together", error=repr(error))
            return {}
        # Read after the appends: a subscription that joined before them may find its history ended
        # without these messages, so fan-out must see it.
        latest = self._read(topic.id for topic in topics if not unlogged[topic.id])
        return {topic.id: Logged(unlogged[topic.id], latest.get(topic.id)) for topic in topics}

    def _read(self, topic_ids: Iterable[str]) -> dict[str, Topic]:
        def read(chunk: list[str]) -> list[Topic]:
            try:
                return self._topics.get_available(chunk)
            except Exception as error:
                self._platform.telemetry.log.warning("topics not read together", error=repr(error))
                return []

        found = self._platform.parallel(read, chunks(topic_ids, MAX_KEYS))
        return {topic.id: topic for topics in found for topic in topics}
