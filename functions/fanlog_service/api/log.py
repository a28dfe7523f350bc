from typing import Annotated

from msgspec import Meta, field

from fanlog_service.accounts.model import Caller
from fanlog_service.api.jobs import JobStarted
from fanlog_service.api.route import route
from fanlog_service.log.model import Offset, Position
from fanlog_service.messages.model import MessageView, message_fields
from fanlog_service.usecases.log import LogPage, LogUseCases
from fanlog_service.web.model import Model


class LogQuery(Model):
    partition: Annotated[int, Meta(ge=0)] = 0
    offset: Offset | None = None
    limit: Annotated[int, Meta(ge=1, le=1000)] = 100


class ReplayRequest(Model):
    """`until` is exclusive. A position in one partition says nothing about the others."""

    since: Position = field(name="from")
    until: Position | None = None


class LogRoutes:
    def __init__(self, log: LogUseCases) -> None:
        self._log = log

    @route("GET", "/v1/topics/{topicId}/messages")
    def read_log(self, caller: Caller, topic_id: str, query: LogQuery) -> LogPage:
        """Read a partition from an offset, by default its earliest."""
        return self._log.read(caller, topic_id, query.partition, query.offset, query.limit)

    @route("GET", "/v1/topics/{topicId}/messages/{messageId}")
    def get_message(self, caller: Caller, topic_id: str, message_id: str) -> MessageView:
        """Get a retained message. A standard one gains its partition and offset just after its 202."""
        return MessageView(**message_fields(self._log.get_message(caller, topic_id, message_id)))


class ReplayRoutes:
    def __init__(self, log: LogUseCases) -> None:
        self._log = log

    @route("POST", "/v1/subscriptions/{subscriptionId}/replay", status=202)
    def replay(self, caller: Caller, subscription_id: str, body: ReplayRequest) -> JobStarted:
        """Send part of the log to a standard push subscription again, through its filter."""
        return JobStarted(self._log.replay(caller, subscription_id, body.since, body.until))
