"""Answers to "did this subscriber get this message?"."""

from collections.abc import Iterator
from datetime import datetime
from typing import Literal

from fanlog_service.accounts.model import Caller
from fanlog_service.clock import as_datetime
from fanlog_service.log.reader import LogReader
from fanlog_service.messages.model import Message, is_message_id
from fanlog_service.platform import Platform
from fanlog_service.queues.attempts import Attempt, AttemptLog, Outcome, outcome_of
from fanlog_service.queues.states import DeliveryState, DeliveryStateStore
from fanlog_service.subscriptions.cache import filter_of
from fanlog_service.subscriptions.cursors import CursorStore
from fanlog_service.subscriptions.model import Subscription
from fanlog_service.subscriptions.store import SubscriptionStore
from fanlog_service.web.model import Model
from fanlog_service.web.paging import PageQuery, paginate
from fanlog_service.web.route import route

MessageStatus = Literal["delivered", "retrying", "deadLettered", "noRecord"]


class AttemptView(Model):
    message_id: str
    attempt: int
    at: datetime
    outcome: Outcome
    status_code: int | None
    error: str | None
    duration_ms: int
    response: str | None

    @classmethod
    def of(cls, a: Attempt) -> "AttemptView":
        at = as_datetime(a.at)
        return cls(
            a.message_id, a.number, at, outcome_of(a), a.status_code, a.error, a.duration_ms, a.response
        )


class AttemptQuery(PageQuery):
    outcome: Outcome | None = None


class AttemptPage(Model):
    attempts: list[AttemptView]
    next_page_token: str | None


class MessageState(Model):
    """`matchesFilter` is by today's filter, and null where the message is no longer in the log."""

    state: MessageStatus
    matches_filter: bool | None
    next_attempt_at: datetime | None
    attempts: list[AttemptView]


class DeliveryRoutes:
    def __init__(self, platform: Platform, reader: LogReader) -> None:
        self._reader = reader
        self._subscriptions = SubscriptionStore(platform)
        self._attempts = AttemptLog(platform)
        self._states = DeliveryStateStore(platform)
        self._cursors = CursorStore(platform)

    @route("GET", "/v1/subscriptions/{subscriptionId}/attempts")
    def list_attempts(self, caller: Caller, subscription_id: str, query: AttemptQuery) -> AttemptPage:
        """List the last seven days' attempts, newest first."""
        self._subscriptions.owned(subscription_id, caller.account_id)
        outcomes: list[Outcome] = [query.outcome] if query.outcome else ["delivered", "failed"]

        def entries(after: str | None) -> Iterator[tuple[str, AttemptView]]:
            for position, attempt in self._attempts.newest_first(subscription_id, outcomes, after):
                yield position, AttemptView.of(attempt)

        scope = f"attempts {subscription_id} {query.outcome}"
        return AttemptPage(*paginate(query, caller.tokens, scope, entries))

    @route("GET", "/v1/subscriptions/{subscriptionId}/messages/{messageId}")
    def get_message_state(self, caller: Caller, subscription_id: str, message_id: str) -> MessageState:
        """Say what became of one message at one subscription.

        `noRecord` means filtered out, not yet tried, passed over by a seek, or too long ago. After a redrive
        or a replay, the state is that of the latest run, and the attempts are those of all.
        """
        subscription, topic = self._subscriptions.owned(subscription_id, caller.account_id)
        if not is_message_id(message_id):
            return MessageState("noRecord", None, None, [])
        readable = topic.allows(caller.account_id, "subscribe")
        message = self._reader.find(topic, message_id) if readable else None
        matched = filter_of(subscription)(message) if message else None
        states = self._states.of_message(subscription_id, message_id)
        attempts = [attempt for state in states for attempt in state.attempts]
        success = None if subscription.pull else self._attempts.prompt_success(subscription_id, message_id)
        if success and success not in attempts:
            attempts = sorted([success, *attempts], key=lambda attempt: attempt.at)
        views = [AttemptView.of(attempt) for attempt in attempts]
        if not states:
            delivered = success or (matched and message and self._acknowledged(subscription, message))
            return MessageState("delivered" if delivered else "noRecord", matched, None, views)
        latest = states[-1]
        if _is_void(latest, subscription, message):
            return MessageState("noRecord", matched, None, views)
        due = as_datetime(latest.next_attempt_at) if latest.next_attempt_at else None
        return MessageState("retrying" if latest.status == "sending" else latest.status, matched, due, views)

    def _acknowledged(self, subscription: Subscription, message: Message) -> bool:
        place = message.place
        if not subscription.pull or place is None or message.published_at < subscription.start.not_before:
            return False
        cursor = self._cursors.of_subscription(subscription, [place.partition])[place.partition].cursor
        return cursor.unbroken_from <= place.offset < cursor.committed


def _is_void(state: DeliveryState, subscription: Subscription, message: Message | None) -> bool:
    """Whether a seek ended the run. With no message to give its partition, only a seek of all is certain."""
    epochs = subscription.start.partition_epochs or (subscription.start.epoch,)
    epoch = subscription.start.epoch_at(message.place) if message else min(epochs)
    return state.status in ("sending", "retrying") and state.epoch < epoch
