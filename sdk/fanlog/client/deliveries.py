"""What became of deliveries: attempts, one message's state and dead letters; and sending again."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Literal

from fanlog.client.jobs import StartedJob
from fanlog.client.log import StoredMessage
from fanlog.client.session import Capability, flag, route
from fanlog.errors import NoAttemptYet
from fanlog.records import Order, Record, equal_apart_from, stated, time_json

DEFAULT_DLQ = "default"
_SUMMARIES_PER_CALL = 25


class Attempt(Record, frozen=True, kw_only=True):
    message_id: str
    attempt: int
    at: datetime
    outcome: str
    status_code: int | None = None
    error: str | None = None
    duration_ms: int
    response: str | None = None
    test: bool = False
    run: str | None = None
    """In a `MessageState`, what began the series: `first`, `redrive`, `replay`, `resend` or `seek`."""

    def __eq__(self, other: object) -> bool:
        return equal_apart_from(self, other, "run")

    def __hash__(self) -> int:
        return hash((self.message_id, self.attempt, self.at))


class MessageState(Record, frozen=True):
    """`state` is `delivered`, `retrying`, `deadLettered` or `noRecord`.

    `detail` is one of the first three, or `queued`, `filteredOut`, `beforeSubscription`, `dropped` or
    `unknown`.
    """

    state: str
    matches_filter: bool | None = None
    next_attempt_at: datetime | None = None
    attempts: tuple[Attempt, ...] = ()
    detail: str | None = None
    held_by: str | None = None
    """Why a message that waits is not being sent: `paused`, `disabled` or `breaker`."""


class MessageSummary(Record, frozen=True, kw_only=True):
    """A `MessageState` without its attempts. The type and reference are None once the message is gone."""

    message_id: str
    event_type: str | None = None
    client_ref: str | None = None
    state: str
    detail: str | None = None
    held_by: str | None = None


class SentTest(Record, frozen=True):
    """A test that is on its way. `wait_for_test` gives the endpoint's answer."""

    message_id: str

    @property
    def id(self) -> str:
        return self.message_id


class Failures(Record, frozen=True):
    """The messages that failed and are still not delivered. If `capped`, there may be more."""

    retrying: int
    dead_lettered: int
    capped: bool = False

    @property
    def total(self) -> int:
        return self.retrying + self.dead_lettered


class Dlq(Record, frozen=True):
    """If `waiting` is capped, more letters may wait."""

    name: str
    empty: bool
    waiting: int = 0
    waiting_capped: bool = False


class Subscriber(Record, frozen=True, kw_only=True):
    external_id: str | None = None
    protocol: str
    endpoint: str | None = None


class DeadLetter(StoredMessage, frozen=True, kw_only=True):
    """`expand` fills in `topic_name` and `subscription`, where those still exist."""

    dead_letter_id: str
    subscription_id: str
    reason: str
    attempts: int
    last_error: str | None = None
    dead_lettered_at: datetime
    subscription: Subscriber | None = None

    @property
    def id(self) -> str:
        return self.dead_letter_id


class Deliveries(Capability):
    def list_attempts(
        self,
        subscription_id: str,
        *,
        outcome: Literal["delivered", "failed"] | None = None,
        page_size: int | None = None,
    ) -> Iterator[Attempt]:
        path = route("subscriptions", subscription_id, "attempts")
        return self._session.pages(path, "attempts", Attempt, outcome=outcome, pageSize=page_size)

    def get_message_state(self, subscription_id: str, message_id: str) -> MessageState:
        """Did this subscriber get this message?"""
        path = route("subscriptions", subscription_id, "messages", message_id)
        return self._session.get(path, MessageState)

    def list_message_states(
        self, subscription_id: str, message_ids: Sequence[str]
    ) -> Iterator[MessageSummary]:
        """In short, what became of each of these messages, in their order. One request asks about 25."""
        path = route("subscriptions", subscription_id, "messages")
        for start in range(0, len(message_ids), _SUMMARIES_PER_CALL):
            ids = ",".join(message_ids[start : start + _SUMMARIES_PER_CALL])
            yield from self._session.pages(path, "messages", MessageSummary, messageIds=ids)

    def send_test(
        self, subscription_id: str, *, event_type: str | None = None, body: str | None = None
    ) -> SentTest:
        """Make one signed attempt, to this subscription alone. The default body is the type's example."""
        path = route("subscriptions", subscription_id, "test")
        request = stated(eventType=event_type, body=body)
        return self._session.call("POST", path, SentTest, request, repeatable=False)

    def wait_for_test(self, subscription_id: str, message_id: str, *, timeout: float = 60) -> Attempt:
        """Return a test's one attempt, whether or not it failed. `NoAttemptYet` after `timeout`."""
        started, pause = self._session.clock(), 0.1
        while not (attempts := self.get_message_state(subscription_id, message_id).attempts):
            if self._session.clock() - started >= timeout:
                raise NoAttemptYet(f"Test {message_id} has no result after {timeout:g} s")
            self._session.sleep(pause)
            pause = min(pause * 1.5, 2)
        return attempts[0]

    def resend(self, subscription_id: str, message_id: str) -> None:
        """Queue one message now, whether it was delivered, is retrying or is a dead letter."""
        path = route("subscriptions", subscription_id, "messages", message_id, "resend")
        self._session.call("POST", path, object, repeatable=False)

    def count_failures(self, subscription_id: str, since: datetime) -> Failures:
        """How many messages `recover` would send."""
        path = route("subscriptions", subscription_id, "failures")
        return self._session.get(path, Failures, **{"from": time_json(since)})

    def recover(self, subscription_id: str, since: datetime) -> StartedJob:
        """Send now every message that has failed since that time and is still not delivered."""
        path = route("subscriptions", subscription_id, "recover")
        return self._session.call("POST", path, StartedJob, {"from": time_json(since)}, repeatable=False)

    def list_dlqs(self, *, page_size: int | None = None) -> Iterator[Dlq]:
        return self._session.pages(route("dlqs"), "dlqs", Dlq, pageSize=page_size)

    def list_dead_letters(
        self,
        dlq: str = DEFAULT_DLQ,
        *,
        subscription_id: str | None = None,
        message_id: str | None = None,
        search: str | None = None,
        order: Order | None = None,
        expand: bool = False,
        page_size: int | None = None,
    ) -> Iterator[DeadLetter]:
        return self._session.pages(
            route("dlqs", dlq, "messages"),
            "messages",
            DeadLetter,
            subscriptionId=subscription_id,
            messageId=message_id,
            search=search,
            order=order,
            expand=flag(expand),
            pageSize=page_size,
        )

    def count_dead_letters(self, dlq: str = DEFAULT_DLQ, *, subscription_id: str | None = None) -> int:
        """How many wait now, with no cap. It takes a request for every 2,000."""
        return self._session.count(route("dlqs", dlq, "count"), subscriptionId=subscription_id)

    def redrive(
        self,
        dlq: str = DEFAULT_DLQ,
        *,
        dead_letter_ids: Sequence[str] | None = None,
        subscription_id: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
    ) -> StartedJob:
        """Deliver dead letters again: those selected, or else all."""
        body = stated(
            deadLetterIds=dead_letter_ids,
            subscriptionId=subscription_id,
            until=time_json(until),
            **{"from": time_json(since)},
        )
        return self._session.call("POST", route("dlqs", dlq, "redrive"), StartedJob, body, repeatable=False)

    def delete_dead_letter(self, dead_letter_id: str, *, dlq: str = DEFAULT_DLQ) -> None:
        self._session.delete(route("dlqs", dlq, "messages", dead_letter_id))
