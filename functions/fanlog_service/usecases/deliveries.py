"""Answers to "did this subscriber get this message?"."""

from collections.abc import Sequence
from functools import partial

from fanlog_service.accounts.model import Caller
from fanlog_service.log.reader import LogReader
from fanlog_service.messages.model import Message
from fanlog_service.platform import Platform
from fanlog_service.queues.attempts import Attempt, AttemptLog, Outcome
from fanlog_service.subscriptions.store import SubscriptionStore
from fanlog_service.usecases import rights
from fanlog_service.usecases.tracing import Trace, Tracer
from fanlog_service.web.paging import Listing


class DeliveryUseCases:
    def __init__(self, platform: Platform, reader: LogReader) -> None:
        self._platform = platform
        self._reader = reader
        self._subscriptions = SubscriptionStore(platform)
        self._attempts = AttemptLog(platform)
        self._tracer = Tracer(platform, reader)

    def list_attempts(
        self, caller: Caller, subscription_id: str, outcome: Outcome | None
    ) -> Listing[Attempt]:
        rights.subscription(caller, "read", subscription_id, self._subscriptions)
        outcomes: list[Outcome] = [outcome] if outcome else ["delivered", "failed"]
        return partial(self._attempts.newest_first, subscription_id, outcomes)

    def history(self, caller: Caller, subscription_id: str, message_id: str) -> Trace:
        return self.list_histories(caller, subscription_id, [message_id])[0][0]

    def list_histories(
        self, caller: Caller, subscription_id: str, message_ids: Sequence[str]
    ) -> list[tuple[Trace, Message | None]]:
        subscription, topic = rights.subscription(caller, "read", subscription_id, self._subscriptions)

        def history(message_id: str) -> tuple[Trace, Message | None]:
            message = self._reader.find(topic, message_id) if rights.may_read(caller, topic) else None
            return self._tracer.trace(subscription, topic, message_id, message), message

        return self._platform.parallel(history, message_ids)
