from datetime import datetime
from typing import Annotated, Literal

from msgspec import UNSET, UnsetType

from fanlog_service.accounts.model import Caller
from fanlog_service.api.route import route
from fanlog_service.clock import as_datetime
from fanlog_service.messages.model import Message
from fanlog_service.queues.attempts import Attempt, Outcome, outcome_of
from fanlog_service.queues.run_names import Cause
from fanlog_service.usecases.deliveries import DeliveryUseCases
from fanlog_service.usecases.tracing import Detail, Hold, Trace
from fanlog_service.web.model import Model, matching
from fanlog_service.web.paging import MAX_EXPANDED, PageQuery, paginate

MessageStatus = Literal["delivered", "retrying", "deadLettered", "noRecord"]
_STATUSES: dict[Detail, MessageStatus] = {
    "delivered": "delivered",
    "retrying": "retrying",
    "deadLettered": "deadLettered",
}


class AttemptView(Model):
    """Among one message's attempts, `run` says what began the series that it belongs to."""

    message_id: str
    attempt: int
    at: datetime
    outcome: Outcome
    status_code: int | None
    error: str | None
    duration_ms: int
    response: str | None
    test: bool
    run: Cause | UnsetType = UNSET

    @classmethod
    def of(cls, a: Attempt, run: Cause | UnsetType = UNSET) -> "AttemptView":
        at = as_datetime(a.at)
        return cls(
            a.message_id,
            a.number,
            at,
            outcome_of(a),
            a.status_code,
            a.error,
            a.duration_ms,
            a.response,
            a.test,
            run,
        )


class AttemptQuery(PageQuery):
    outcome: Outcome | None = None


class AttemptPage(Model):
    attempts: list[AttemptView]
    next_page_token: str | None


class MessageState(Model):
    """`matchesFilter` is by the filter that applied to the message, and null where either is not known.

    `heldBy` says why a message that waits is not being sent. There is then no `nextAttemptAt`.
    """

    state: MessageStatus
    detail: Detail
    matches_filter: bool | None
    next_attempt_at: datetime | None
    held_by: Hold | None
    attempts: list[AttemptView]

    @classmethod
    def of(cls, trace: Trace) -> "MessageState":
        return cls(
            state=_STATUSES.get(trace.detail, "noRecord"),
            detail=trace.detail,
            matches_filter=trace.matches_filter,
            next_attempt_at=as_datetime(trace.next_attempt_at) if trace.next_attempt_at else None,
            held_by=trace.held_by,
            attempts=[AttemptView.of(*each) for each in trace.attempts],
        )


class MessageIdsQuery(Model):
    message_ids: Annotated[str, matching("A-Za-z0-9_,-", longest=4096)]

    def __post_init__(self) -> None:
        if self.message_ids.count(",") >= MAX_EXPANDED:
            raise ValueError(f"`messageIds` takes at most {MAX_EXPANDED} ids")


class MessageSummary(Model):
    """`eventType` and `clientRef` are null once the message has left the log."""

    message_id: str
    event_type: str | None
    client_ref: str | None
    state: MessageStatus
    detail: Detail
    held_by: Hold | None

    @classmethod
    def of(cls, message_id: str, trace: Trace, message: Message | None) -> "MessageSummary":
        labels = (message.content.event_type, message.content.client_ref) if message else (None, None)
        return cls(message_id, *labels, _STATUSES.get(trace.detail, "noRecord"), trace.detail, trace.held_by)


class MessageSummaries(Model):
    messages: list[MessageSummary]


class DeliveryRoutes:
    def __init__(self, deliveries: DeliveryUseCases) -> None:
        self._deliveries = deliveries

    @route("GET", "/v1/subscriptions/{subscriptionId}/attempts", portal=True)
    def list_attempts(self, caller: Caller, subscription_id: str, query: AttemptQuery) -> AttemptPage:
        """List the last seven days' attempts, newest first."""
        listing = self._deliveries.list_attempts(caller, subscription_id, query.outcome)
        scope = f"attempts {subscription_id} {query.outcome}"
        return AttemptPage(*paginate(query, caller.tokens, scope, listing, AttemptView.of))

    @route("GET", "/v1/subscriptions/{subscriptionId}/messages", portal=True)
    def get_message_states(
        self, caller: Caller, subscription_id: str, query: MessageIdsQuery
    ) -> MessageSummaries:
        """Say in short what became of up to 25 messages, whose `messageIds` are separated by commas."""
        ids = query.message_ids.split(",")
        histories = self._deliveries.list_histories(caller, subscription_id, ids)
        return MessageSummaries([MessageSummary.of(id_, *x) for id_, x in zip(ids, histories, strict=True)])

    @route("GET", "/v1/subscriptions/{subscriptionId}/messages/{messageId}", portal=True)
    def get_message_state(self, caller: Caller, subscription_id: str, message_id: str) -> MessageState:
        """Say what became of one message at one subscription.

        Where `state` is `noRecord`, `detail` says why, or is `unknown`. A message that was delivered once
        stays `delivered`, whatever becomes of a replay. The attempts are those of every redrive, replay
        and resend.
        """
        return MessageState.of(self._deliveries.history(caller, subscription_id, message_id))
