"""Queues one message for one push subscription again, in place of whatever has failed of it so far."""

from collections.abc import Mapping

from fanlog_service.deadletters.store import DeadLetter, DeadLetterQueue
from fanlog_service.errors import NotFound
from fanlog_service.ids import digest
from fanlog_service.log.reader import LogReader
from fanlog_service.messages.model import Message, is_message_id
from fanlog_service.platform import Platform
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
        if message is None:
            raise NotFound("message", message_id)

        detail = self._tracer.trace(subscription, topic, message_id, logged).detail
        # A receiver that deduplicates would discard an id that it has accepted. Where no record is left to
        # say, it most likely has.
        accepted = detail == "delivered" or (detail == "unknown" and not (letters or "" in runs))
        replay_id = f"resend_{digest(run, digits=20)}" if accepted else None
        delivery = Delivery(message, run, replay_id, subscription.start.epoch_at(message.place))
        Backlog(self._platform, subscription).add([delivery])

        for dlq, letter_id in letters:
            self._queue(subscription, dlq).remove([letter_id])

        def is_replaced(name: str, state: DeliveryState) -> bool:
            if state.status == "deadLettered":
                return state.letter in letters
            # On a FIFO topic a retry keeps its place, or the messages behind it would overtake it.
            return state.status == "retrying" and name in runs and name != run and not subscription.fifo

        self._states.note_resend(subscription.id, delivery, is_replaced)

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
        return dict(sorted(found.items()))

    def _queue(self, subscription: Subscription, name: str) -> DeadLetterQueue:
        return DeadLetterQueue(self._platform, subscription.account_id, name)
