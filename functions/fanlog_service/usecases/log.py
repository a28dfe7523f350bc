from functools import partial

from msgspec.structs import replace

from fanlog_service.accounts.model import Caller
from fanlog_service.accounts.send_limit import SendLimit
from fanlog_service.errors import Conflict, Invalid, NotFound
from fanlog_service.fanout.replay import Replay, Span
from fanlog_service.jobs.store import JobStore
from fanlog_service.log.model import Position
from fanlog_service.log.positions import Positions, check_partition
from fanlog_service.log.reader import LogReader
from fanlog_service.log.search import Criteria, LogSearch
from fanlog_service.messages.model import Message, MessageView, message_fields
from fanlog_service.platform import Platform
from fanlog_service.subscriptions.store import SubscriptionStore
from fanlog_service.topics.store import TopicStore
from fanlog_service.usecases import rights
from fanlog_service.web.model import Model
from fanlog_service.web.paging import Listing, within_page_bytes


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
        self._search = LogSearch(platform, reader)
        self._send_limit = SendLimit(platform)

    def read(
        self,
        caller: Caller,
        topic_id: str,
        partition: int,
        offset: int | None,
        limit: int,
        since: float | None = None,
    ) -> LogPage:
        topic = rights.topic(caller, "read", topic_id, self._topics.get(topic_id))
        check_partition(topic, partition, "partition")
        earliest, end = window = self._reader.window(topic, partition)
        if since is not None:
            offset = self._positions.at_time(topic, partition, window, since)
        asked = earliest if offset is None else offset
        start = max(asked, earliest)
        if start >= end:
            return LogPage([], start, earliest, end, start - asked)
        chunk = self._reader.read(topic, partition, range(start, min(end, start + limit)))
        messages = within_page_bytes(MessageView(**message_fields(x.message)) for x in chunk.logged)
        earliest = chunk.start if chunk.start > start else earliest
        return LogPage(messages, chunk.start + len(messages), earliest, end, chunk.start - asked)

    def find_by_reference(self, caller: Caller, topic_id: str, client_ref: str) -> Listing[Message]:
        """Oldest first."""
        topic = rights.topic(caller, "read", topic_id, self._topics.get(topic_id))
        return partial(self._search.by_reference, topic, Criteria(client_ref=client_ref), newest_first=False)

    def find(self, caller: Caller, topic_id: str, criteria: Criteria) -> Listing[Message]:
        """Newest first."""
        topic = rights.topic(caller, "read", topic_id, self._topics.get(topic_id))
        if criteria.since is not None and criteria.until is not None and criteria.since > criteria.until:
            raise Invalid("from: it is later than until")
        if criteria.client_ref:
            return partial(self._search.by_reference, topic, criteria, newest_first=True)
        return partial(self._search.newest_first, topic, criteria)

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
        self._send_limit.admit(caller, "replays")
        self._subscriptions.change(
            subscription_id, lambda latest, _: replace(latest, replayed_at=self._clock.now())
        )
        return self._jobs.start(
            Replay(subscription_id, spans), subscription.account_id, session_id=caller.session_id
        )
