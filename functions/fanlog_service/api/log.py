from typing import Annotated

from msgspec import Meta, field

from fanlog_service.accounts.model import Caller
from fanlog_service.api.jobs import JobStarted
from fanlog_service.errors import Conflict, Invalid, NotFound
from fanlog_service.fanout.replay import Replay, Span
from fanlog_service.jobs.store import JobStore
from fanlog_service.log.model import Offset, Position
from fanlog_service.log.positions import Positions, check_partition
from fanlog_service.log.reader import LogReader
from fanlog_service.messages.model import MessageView, message_fields
from fanlog_service.platform import Platform
from fanlog_service.subscriptions.store import SubscriptionStore
from fanlog_service.topics.model import authorize
from fanlog_service.topics.store import TopicStore
from fanlog_service.web.model import Model
from fanlog_service.web.paging import within_page_bytes
from fanlog_service.web.route import route


class LogQuery(Model):
    partition: Annotated[int, Meta(ge=0)] = 0
    offset: Offset | None = None
    limit: Annotated[int, Meta(ge=1, le=1000)] = 100


class LogPage(Model):
    """`skipped` counts the evicted messages between the offset asked for and the first one given."""

    messages: list[MessageView]
    next_offset: int
    earliest_offset: int
    end_offset: int
    skipped: int


class ReplayRequest(Model):
    """`until` is exclusive. A position in one partition says nothing about the others."""

    since: Position = field(name="from")
    until: Position | None = None


class LogRoutes:
    def __init__(self, platform: Platform, reader: LogReader) -> None:
        self._reader = reader
        self._topics = TopicStore(platform)

    @route("GET", "/v1/topics/{topicId}/messages")
    def read_log(self, caller: Caller, topic_id: str, query: LogQuery) -> LogPage:
        """Read a partition from an offset, by default its earliest."""
        topic = self._topics.authorized(topic_id, caller.account_id, "subscribe")
        check_partition(topic, query.partition, "partition")
        earliest, end = self._reader.window(topic, query.partition)
        asked = earliest if query.offset is None else query.offset
        start = max(asked, earliest)
        if start >= end:
            return LogPage([], start, earliest, end, start - asked)
        chunk = self._reader.read(topic, query.partition, range(start, min(end, start + query.limit)))
        messages = within_page_bytes(MessageView(**message_fields(x.message)) for x in chunk.logged)
        earliest = chunk.start if chunk.start > start else earliest
        return LogPage(messages, chunk.start + len(messages), earliest, end, chunk.start - asked)

    @route("GET", "/v1/topics/{topicId}/messages/{messageId}")
    def get_message(self, caller: Caller, topic_id: str, message_id: str) -> MessageView:
        """Get a retained message. A standard one gains its partition and offset just after its 202."""
        topic = self._topics.authorized(topic_id, caller.account_id, "subscribe")
        message = self._reader.find(topic, message_id)
        if message is None:
            raise NotFound("message", message_id)
        return MessageView(**message_fields(message))


class ReplayRoutes:
    def __init__(self, platform: Platform, reader: LogReader) -> None:
        self._positions = Positions(platform, reader)
        self._subscriptions = SubscriptionStore(platform)
        self._jobs = JobStore(platform)

    @route("POST", "/v1/subscriptions/{subscriptionId}/replay", status=202)
    def replay(self, caller: Caller, subscription_id: str, body: ReplayRequest) -> JobStarted:
        """Send part of the log to a standard push subscription again, through its filter."""
        subscription, topic = self._subscriptions.owned(subscription_id, caller.account_id)
        authorize(topic, topic.id, caller.account_id, "subscribe")
        if subscription.pull or subscription.fifo:
            raise Invalid("replay is for push subscriptions to standard topics; use seek for this one")
        if subscription.pending:
            raise Conflict("the subscription has not been confirmed yet")
        starts = self._positions.resolve(topic, body.since, "from")
        stops = self._positions.resolve(topic, "latest", "until")
        if body.until is not None:
            stops |= self._positions.resolve(topic, body.until, "until")
        if any(start > stops[partition] for partition, start in starts.items()):
            raise Invalid("from: it is later than until")
        spans = tuple(Span(n, start, stops[n]) for n, start in starts.items() if start < stops[n])
        return JobStarted(self._jobs.start(Replay(subscription_id, spans), caller.account_id))
