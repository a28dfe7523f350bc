"""Sending one FIFO subscription a chunk of the log, in a way that a rival or a retry can repeat."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from fanlog_service.aws.clients import AWS_FAILURES
from fanlog_service.fanout.enqueuer import Enqueuer
from fanlog_service.log.reader import LogChunk
from fanlog_service.messages.model import Message
from fanlog_service.platform import Platform
from fanlog_service.queues.backlog import Packed
from fanlog_service.queues.envelope import Delivery
from fanlog_service.subscriptions.cursors import CursorStore, StoredCursor
from fanlog_service.subscriptions.leasing import Admission, Cursor
from fanlog_service.subscriptions.model import Subscription
from fanlog_service.topics.model import Topic


class Sent(NamedTuple):
    stored: StoredCursor
    cursor: Cursor
    """What is to replace `stored`. It counts what was dropped, so only the invocation that saves it does."""
    stuck: bool = False
    """Whether AWS refused some of the work."""


class CursorSender:
    def __init__(self, platform: Platform) -> None:
        self._telemetry = platform.telemetry
        self._cursors = CursorStore(platform)
        self._enqueuer = Enqueuer(platform)

    def send(
        self,
        topic: Topic,
        subscription: Subscription,
        stored: StoredCursor,
        chunk: LogChunk,
        wanted: Sequence[bool],
        packed: Packed,
    ) -> Sent:
        """`wanted` has the filter's verdicts on the first of the chunk's messages. The rest must wait."""
        end = chunk.start + len(wanted)
        if admission := stored.cursor.admission:
            end = max(chunk.start, min(end, admission.end))
        offsets = {
            _delivery(subscription, message): offset
            for (offset, _, message), keep in zip(chunk.logged, wanted, strict=False)
            if keep and offset < end
        }
        try:
            deliveries = self._enqueuer.permitted(topic, subscription, list(offsets))
            if deliveries and subscription.policy.max_backlog and not admission:
                room = self._enqueuer.room(subscription, len(deliveries))
                admission = Admission(offsets[deliveries[room]] if deliveries[room:] else end, end)
                admitted = self._cursors.save(stored, replace(stored.cursor, admission=admission))
                if admitted is None:
                    return Sent(stored, stored.cursor)
                stored = admitted
            fitting = [d for d in deliveries if not admission or offsets[d] < admission.overflow_from]
            unsent = self._enqueuer.send(subscription, fitting, packed)
            dropped = 0 if unsent else self._enqueuer.overflow(subscription, deliveries[len(fitting) :])
            if expired := chunk.start - stored.cursor.committed:
                self._enqueuer.report_dropped(subscription, expired, "expiredBeforeFanOut")
        except AWS_FAILURES:
            return Sent(stored, stored.cursor, stuck=True)
        self._telemetry.count("FannedOut", len(fitting) - len(unsent))
        reached = min((offsets[delivery] for delivery in unsent), default=end)
        cursor = replace(
            stored.cursor,
            committed=reached,
            dropped=stored.cursor.dropped + expired + dropped,
            admission=admission if admission and reached < admission.end else None,
        )
        return Sent(stored, cursor, stuck=bool(unsent))


def _delivery(subscription: Subscription, message: Message) -> Delivery:
    epoch = subscription.start.epoch_at(message.place)
    return Delivery(message, f"epoch{epoch}" if epoch else "", epoch=epoch)
