"""Queues one message for one push subscription again, in place of whatever has failed of it so far."""

from collections.abc import Mapping
from math import inf

from msgspec.structs import replace

from fanlog_service.deadletters.counting import within_weight
from fanlog_service.deadletters.store import DeadLetter, DeadLetterQueue
from fanlog_service.errors import Conflict, NotFound
from fanlog_service.ids import digest
from fanlog_service.log.reader import LogReader
from fanlog_service.messages.model import Message, is_message_id
from fanlog_service.platform import Platform
from fanlog_service.queues import run_names
from fanlog_service.queues.backlog import Backlog
from fanlog_service.queues.envelope import Delivery
from fanlog_service.queues.states import DeliveryState, DeliveryStateStore
from fanlog_service.subscriptions.model import Subscription
from fanlog_service.topics.model import Topic
from fanlog_service.usecases.tracing import Tracer


class Resender:
    def __init__(self, platform: Platform, reader: LogReader) -> None:
        self._platform = platform
        self._reader = reader
        self._states = DeliveryStateStore(platform)
        self._tracer = Tracer(platform, reader)

    def resend(self, subscription: Subscription, topic: Topic, message_id: str, run: str) -> None:
        """Nothing that it replaces is given up before the new run is in the queue."""
        if not is_message_id(message_id):
            raise NotFound("message", message_id)
        logged = self._reader.find(topic, message_id)
        runs = self._states.of_message(subscription.id, message_id)
        letters = self._letters(subscription, message_id, logged, runs)
        # A dead letter keeps its message past the topic's retention.
        message = logged or next((letter.delivery.message for letter in letters.values()), None)
        if message is None and any(state.status == "retrying" for state in runs.values()):
            raise Conflict("the message has left the topic's log, so it must wait for its next retry")
        if message is None:
            raise NotFound("message", message_id)

        # A receiver that deduplicates would discard an id that it has accepted.
        detail = self._tracer.trace(subscription, topic, message_id, logged).detail
        failed = bool(letters) or run_names.FIRST in runs
        never_tried = message.published_at >= (subscription.health.halted_at or inf)
        accepted = detail == "delivered" or (detail == "unknown" and not (failed or never_tried))
        replay_id = f"resend_{digest(run, digits=20)}" if accepted else None
        delivery = Delivery(message, run, replay_id, subscription.start.epoch_at(message.place))
        backlog = Backlog(self._platform, subscription)
        backlog.add([delivery])

        for dlq, letter_id in letters:
            self._queue(subscription, dlq).remove([letter_id])
        self._states.note_resend(subscription.id, delivery)

        def replaced(name: str, state: DeliveryState) -> DeliveryState:
            # On a FIFO topic a retry keeps its place, or the messages behind it would overtake it.
            waiting = state.status == "retrying" and name in runs and name != run and not subscription.fifo
            if waiting or (state.status == "deadLettered" and state.letter in letters):
                return replace(state, status="resent", next_attempt_at=None, receipt_handle=None)
            return state

        ended = self._states.revise(subscription.id, message_id, replaced)
        backlog.discard([state.receipt_handle for state in ended if state.receipt_handle])
        if subscription.fifo:
            self.retry_soon(subscription, message_id)

    def retry_soon(self, subscription: Subscription, message_id: str) -> bool:
        """End the wait of a FIFO group's head, which is looked at every half hour. Say whether it had one."""

        def due(_: str, state: DeliveryState) -> DeliveryState:
            return replace(state, next_attempt_at=None) if state.status == "retrying" else state

        return bool(self._states.revise(subscription.id, message_id, due))

    def _letters(
        self,
        subscription: Subscription,
        message_id: str,
        logged: Message | None,
        runs: Mapping[str, DeliveryState],
    ) -> dict[tuple[str, str], DeadLetter]:
        """By queue and id. A state names its letter at once but expires; the index is late but lasts."""
        place = logged.place if logged and subscription.fifo else None
        found = {
            (dlq, letter.id): letter
            for dlq in subscription.dlqs
            for letter in self._queue(subscription, dlq).of_message(subscription.id, message_id, place)
        }
        for dlq, letter_id in {state.letter for state in runs.values() if state.letter} - found.keys():
            found |= {(dlq, x.id): x for x in self._queue(subscription, dlq).get_many([letter_id])}
        if subscription.fifo and not (logged or found):
            # Its letters are filed by its offset, which nothing else remembers.
            for dlq in subscription.dlqs:
                searched = within_weight(self._queue(subscription, dlq).newest_of(subscription.id))
                found |= {(dlq, x.id): x for x in searched if x.delivery.message.id == message_id}
        return dict(sorted(found.items()))

    def _queue(self, subscription: Subscription, name: str) -> DeadLetterQueue:
        return DeadLetterQueue(self._platform, subscription.account_id, name)
