from msgspec.structs import replace

from fanlog_service.accounts.model import Caller
from fanlog_service.errors import Conflict, Invalid, NotFound
from fanlog_service.fanout.replay import Replay, Span
from fanlog_service.jobs.store import JobStore
from fanlog_service.log.model import Position
from fanlog_service.log.positions import Positions, check_partition
from fanlog_service.log.reader import LogReader
from fanlog_service.messages.model import Message, MessageView, message_fields
from fanlog_service.platform import Platform
from fanlog_service.subscriptions.store import SubscriptionStore
from fanlog_service.topics.store import TopicStore
from fanlog_service.usecases import rights
from fanlog_service.web.model import Model
from fanlog_service.web.paging import within_page_bytes


class LogPage(Model):
    """`skipped` counts the evicted messages between the offset asked for and the first one given."""

    messages: list[MessageView]
    next_offset: int
    earliest_offset: int
    end_offset: int
    skipped: int


class LogUseCases:
    def __init__(self, platform: Platform, reader: LogReader) -> None:
        self._clock = platform.clock
        self._reader = reader
        self._positions = Positions(platform, reader)
        self._topics = TopicStore(platform)
        self._subscriptions = SubscriptionStore(platform)
        self._jobs = JobStore(platform)

    def read(self, caller: Caller, topic_id: str, partition: int, offset: int | None, limit: int) -> LogPage:
        topic = rights.topic(caller, "read", topic_id, self._topics.get(topic_id))
        check_partition(topic, partition, "partition")
        earliest, end = self._reader.window(topic, partition)
        asked = earliest if offset is None else offset
        start = max(asked, earliest)
        if start >= end:
            return LogPage([], start, earliest, end, start - asked)
        chunk = self._reader.read(topic, partition, range(start, min(end, start + limit)))
        messages = within_page_bytes(MessageView(**message_fields(x.message)) for x in chunk.logged)
        earliest = chunk.start if chunk.start > start else earliest
        return LogPage(messages, chunk.start + len(messages), earliest, end, chunk.start - asked)

    def get_message(self, caller: Caller, topic_id: str, message_id: str) -> Message:
        topic = rights.topic(caller, "read", topic_id, self._topics.get(topic_id))
        message = self._reader.find(topic, message_id)
        if message is None:
            raise NotFound("message", message_id)
        return message

    def replay(self, caller: Caller, subscription_id: str, since: Position, until: Position | None) -> str:
        """Returns the job's id."""
        subscription, topic = rights.subscription(caller, "write", subscription_id, self._subscriptions)
        rights.topic(caller, "read", topic.id, topic)
        if subscription.pull or subscription.fifo:
            raise Invalid("replay is for push subscriptions to standard topics; use seek for this one")
        if subscription.pending:
            raise Conflict("the subscription has not been confirmed yet")
        starts = self._positions.resolve(topic, since, "from")
        stops = self._positions.resolve(topic, "latest", "until")
        if until is not None:
            stops |= self._positions.resolve(topic, until, "until")
        if any(start > stops[partition] for partition, start in starts.items()):
            raise Invalid("from: it is later than until")
        spans = tuple(Span(n, start, stops[n]) for n, start in starts.items() if start < stops[n])
        self._subscriptions.change(
            subscription_id, lambda latest, _: replace(latest, replayed_at=self._clock.now())
        )
        return self._jobs.start(Replay(subscription_id, spans), subscription.account_id)
