"""The log: reading it, pulling from it, seeking and replaying."""

from collections.abc import Iterator
from datetime import datetime

from fanlog.client.jobs import StartedJob
from fanlog.client.session import Capability, route
from fanlog.records import Carried, Position, Record, position_json, stated, time_json


class StoredMessage(Carried, frozen=True, kw_only=True):
    """A message read by id. On a standard topic it may not have reached the log yet."""

    topic_id: str
    published_at: datetime
    partition: int | None = None
    offset: int | None = None
    topic_name: str | None = None
    """Filled in where messages of several topics are listed."""

    @property
    def id(self) -> str:
        return self.message_id


class LogMessage(StoredMessage, frozen=True, kw_only=True):
    """A message at its place in the log. On a pull, `deliveries` counts how often it was handed out."""

    partition: int
    offset: int
    deliveries: int | None = None


class LogPage(Record, frozen=True):
    """`skipped` counts the evicted messages between the offset asked for and the first one given."""

    messages: list[LogMessage]
    next_offset: int
    earliest_offset: int
    end_offset: int
    skipped: int


class Pulled(Record, frozen=True):
    """Messages of one partition, leased until `ack_token` is acknowledged or its deadline passes."""

    messages: list[LogMessage]
    ack_token: str | None = None
    skipped: int = 0


class Log(Capability):
    def read_log(
        self,
        topic_id: str,
        *,
        partition: int = 0,
        offset: int | None = None,
        limit: int | None = None,
        since: datetime | None = None,
    ) -> LogPage:
        """One page of a partition, from `offset` or the time `since`, or else the earliest retained."""
        path = route("topics", topic_id, "messages")
        start = {"offset": offset, "from": time_json(since)}
        return self._session.get(path, LogPage, partition=partition, limit=limit, **start)

    def list_messages(
        self,
        topic_id: str,
        *,
        partition: int = 0,
        offset: int | None = None,
        page_size: int | None = None,
        since: datetime | None = None,
    ) -> Iterator[LogMessage]:
        """Every retained message of a partition from `offset` or the time `since`, up to its end."""
        while True:
            page = self.read_log(topic_id, partition=partition, offset=offset, limit=page_size, since=since)
            yield from page.messages
            if page.next_offset >= page.end_offset:
                return
            offset, since = page.next_offset, None

    def find_messages(
        self,
        topic_id: str,
        *,
        client_ref: str | None = None,
        event_type: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
        page_size: int | None = None,
    ) -> Iterator[StoredMessage]:
        """The messages of every partition that match all that is stated, newest first.

        `event_type` is a name, or a prefix such as `invoice.*`. `until` is exclusive.
        """
        return self._session.pages(
            route("topics", topic_id, "search"),
            "messages",
            StoredMessage,
            clientRef=client_ref,
            eventType=event_type,
            until=time_json(until),
            pageSize=page_size,
            **{"from": time_json(since)},
        )

    def locate_messages(
        self, *, client_ref: str | None = None, message_id: str | None = None, page_size: int | None = None
    ) -> Iterator[StoredMessage]:
        """The messages with this reference, or the one with this id, in any of this account's own topics."""
        return self._session.pages(
            route("messages"),
            "messages",
            StoredMessage,
            clientRef=client_ref,
            messageId=message_id,
            pageSize=page_size,
        )

    def get_message(self, topic_id: str, message_id: str) -> StoredMessage:
        return self._session.get(route("topics", topic_id, "messages", message_id), StoredMessage)

    def pull(
        self,
        subscription_id: str,
        *,
        max_messages: int | None = None,
        wait_seconds: int | None = None,
        ack_deadline_seconds: int | None = None,
    ) -> Pulled:
        body = stated(
            maxMessages=max_messages, waitSeconds=wait_seconds, ackDeadlineSeconds=ack_deadline_seconds
        )
        path = route("subscriptions", subscription_id, "pull")
        return self._session.call("POST", path, Pulled, body, wait=wait_seconds or 0)

    def ack(
        self,
        subscription_id: str,
        ack_token: str,
        *,
        through_offset: int | None = None,
        keep_lease: bool = False,
    ) -> None:
        """Commit the pull, or the part of it up to `through_offset`. `Conflict` if the lease has passed on.

        A partial ack gives the rest back, unless `keep_lease` is set.
        """
        body = stated(ackToken=ack_token, throughOffset=through_offset, keepLease=keep_lease or None)
        self._session.call("POST", route("subscriptions", subscription_id, "ack"), object, body)

    def nack(
        self,
        subscription_id: str,
        ack_token: str,
        *,
        seconds: int | None = None,
        through_offset: int | None = None,
    ) -> None:
        """Give back what is unacknowledged, to be handed out again after `seconds`.

        Messages after `through_offset` were not tried, so this pull does not count as a delivery of them.
        """
        body = stated(ackToken=ack_token, seconds=seconds, throughOffset=through_offset)
        self._session.call("POST", route("subscriptions", subscription_id, "nack"), object, body)

    def extend(self, subscription_id: str, ack_token: str, *, seconds: int | None = None) -> None:
        """Hold the lease for `seconds` from now."""
        body = stated(ackToken=ack_token, seconds=seconds)
        self._session.call("POST", route("subscriptions", subscription_id, "extend"), object, body)

    def seek(self, subscription_id: str, to: Position) -> None:
        """Move a pull subscription, or a paused FIFO push one, and void its leases."""
        body = {"to": position_json(to)}
        self._session.call("POST", route("subscriptions", subscription_id, "seek"), object, body)

    def replay(self, subscription_id: str, since: Position, until: Position | None = None) -> StartedJob:
        """Push a stretch of the log again, up to but not including `until`, beside live traffic."""
        body = stated(until=position_json(until), **{"from": position_json(since)})
        path = route("subscriptions", subscription_id, "replay")
        return self._session.call("POST", path, StartedJob, body, repeatable=False)
