"""Answers to "did this subscriber get this message?"."""

from collections.abc import Sequence
from functools import partial
from typing import Literal, NamedTuple

from fanlog_service.accounts.model import Caller
from fanlog_service.log.reader import LogReader
from fanlog_service.messages.model import Message, is_message_id
from fanlog_service.platform import Platform
from fanlog_service.queues.attempts import Attempt, AttemptLog, Outcome
from fanlog_service.queues.states import DeliveryState, DeliveryStateStore
from fanlog_service.subscriptions.cache import filter_of
from fanlog_service.subscriptions.cursors import CursorStore
from fanlog_service.subscriptions.model import Subscription
from fanlog_service.subscriptions.store import SubscriptionStore
from fanlog_service.usecases import rights
from fanlog_service.web.paging import Listing

MessageStatus = Literal["delivered", "retrying", "deadLettered", "noRecord"]


class MessageHistory(NamedTuple):
    status: MessageStatus
    matches_filter: bool | None
    attempts: Sequence[Attempt]
    next_attempt_at: float | None = None


class DeliveryUseCases:
    def __init__(self, platform: Platform, reader: LogReader) -> None:
        self._reader = reader
        self._subscriptions = SubscriptionStore(platform)
        self._attempts = AttemptLog(platform)
        self._states = DeliveryStateStore(platform)
        self._cursors = CursorStore(platform)

    def list_attempts(
        self, caller: Caller, subscription_id: str, outcome: Outcome | None
    ) -> Listing[Attempt]:
        rights.subscription(caller, "read", subscription_id, self._subscriptions)
        outcomes: list[Outcome] = [outcome] if outcome else ["delivered", "failed"]
        return partial(self._attempts.newest_first, subscription_id, outcomes)

    def history(self, caller: Caller, subscription_id: str, message_id: str) -> MessageHistory:
        subscription, topic = rights.subscription(caller, "read", subscription_id, self._subscriptions)
        if not is_message_id(message_id):
            return MessageHistory("noRecord", None, [])
        message = self._reader.find(topic, message_id) if rights.may_read(caller, topic) else None
        matched = filter_of(subscription)(message) if message else None
        states = self._states.of_message(subscription_id, message_id)
        attempts = [attempt for state in states for attempt in state.attempts]
        success = None if subscription.pull else self._attempts.prompt_success(subscription_id, message_id)
        if success and success not in attempts:
            attempts = sorted([success, *attempts], key=lambda attempt: attempt.at)
        if not states:
            delivered = success or (matched and message and self._acknowledged(subscription, message))
            return MessageHistory("delivered" if delivered else "noRecord", matched, attempts)
        latest = states[-1]
        if _is_void(latest, subscription, message):
            return MessageHistory("noRecord", matched, attempts)
        status = "retrying" if latest.status == "sending" else latest.status
        return MessageHistory(status, matched, attempts, latest.next_attempt_at)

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
