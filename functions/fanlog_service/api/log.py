from datetime import datetime
from typing import Annotated

from msgspec import Meta, field

from fanlog_service.accounts.model import Caller
from fanlog_service.api.jobs import JobStarted
from fanlog_service.api.route import route
from fanlog_service.log.model import Moment, Offset, Position
from fanlog_service.log.search import Criteria
from fanlog_service.messages.event_types import Pattern
from fanlog_service.messages.model import Message, MessageView, message_fields
from fanlog_service.usecases.log import LogPage, LogUseCases
from fanlog_service.web.model import Label, Model, Token
from fanlog_service.web.paging import PageQuery, PageSize, paginate


class LogQuery(Model):
    partition: Annotated[int, Meta(ge=0)] = 0
    offset: Offset | None = None
    since: Moment | None = field(default=None, name="from")
    limit: PageSize = 100
    client_ref: Label | None = None
    page_token: Token | None = None

    def __post_init__(self) -> None:
        if self.since and self.offset is not None:
            raise ValueError("`from` and `offset` both say where to start; give one")
        if self.client_ref and (self.since or self.offset is not None or self.partition):
            raise ValueError(
                "`clientRef` searches every partition, so it takes no `from`, `offset` or `partition`"
            )
        if self.page_token and not self.client_ref:
            raise ValueError("`pageToken` goes with `clientRef`; otherwise pass `nextOffset` as `offset`")


class SearchQuery(PageQuery):
    since: Moment | None = field(default=None, name="from")
    until: Moment | None = None
    event_type: Pattern | None = None
    client_ref: Label | None = None
    # It holds an offset for each of up to 256 partitions.
    page_token: Annotated[str, Meta(min_length=1, max_length=4096)] | None = None


class FoundMessages(Model):
    """A page may be short, or empty, and still have a `nextPageToken`."""

    messages: list[MessageView]
    next_page_token: str | None


class ReplayRequest(Model):
    """`until` is exclusive. A position in one partition says nothing about the others."""

    since: Position = field(name="from")
    until: Position | None = None


class LogRoutes:
    def __init__(self, log: LogUseCases) -> None:
        self._log = log

    @route("GET", "/v1/topics/{topicId}/messages", portal=True)
    def read_log(self, caller: Caller, topic_id: str, query: LogQuery) -> LogPage | FoundMessages:
        """Read a partition from an offset or a time, by default from its earliest message.

        With `clientRef`, the reply is instead the messages of every partition that have it, oldest first.
        A message can be found that way just after its 202.
        """
        if query.client_ref:
            listing = self._log.find_by_reference(caller, topic_id, query.client_ref)
            page, scope = (
                PageQuery(query.limit, query.page_token),
                f"referenced {topic_id} {query.client_ref}",
            )
            return FoundMessages(*paginate(page, caller.tokens, scope, listing, _view))
        return self._log.read(
            caller, topic_id, query.partition, query.offset, query.limit, _seconds(query.since)
        )

    @route("GET", "/v1/topics/{topicId}/search", portal=True)
    def search_messages(self, caller: Caller, topic_id: str, query: SearchQuery) -> FoundMessages:
        """Find retained messages by time, event type and reference, in every partition, newest first.

        `until` is exclusive. `eventType` may be a prefix like `invoice.*`.
        """
        criteria = Criteria(_seconds(query.since), _seconds(query.until), query.event_type, query.client_ref)
        listing = self._log.find(caller, topic_id, criteria)
        return FoundMessages(
            *paginate(query, caller.tokens, f"search {topic_id} {tuple(criteria)}", listing, _view)
        )

    @route("GET", "/v1/topics/{topicId}/messages/{messageId}", portal=True)
    def get_message(self, caller: Caller, topic_id: str, message_id: str) -> MessageView:
        """Get a retained message. A standard one gains its partition and offset just after its 202."""
        return _view(self._log.get_message(caller, topic_id, message_id))


class ReplayRoutes:
    def __init__(self, log: LogUseCases) -> None:
        self._log = log

    @route("POST", "/v1/subscriptions/{subscriptionId}/replay", status=202, portal=True)
    def replay(self, caller: Caller, subscription_id: str, body: ReplayRequest) -> JobStarted:
        """Send part of the log to a standard push subscription again, through its filter."""
        return JobStarted(self._log.replay(caller, subscription_id, body.since, body.until))


def _view(message: Message) -> MessageView:
    return MessageView(**message_fields(message))


def _seconds(moment: datetime | None) -> float | None:
    return moment.timestamp() if moment else None
