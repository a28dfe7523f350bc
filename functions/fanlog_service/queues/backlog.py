"""A push subscription's backlog. Nothing else reads or writes its queue."""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

from fanlog_service.aws.batches import Record, ids_of, report_failure
from fanlog_service.aws.clients import Incomplete
from fanlog_service.aws.queues import MAX_BATCH_ENTRIES, Queue, Received
from fanlog_service.platform import Platform
from fanlog_service.queues.envelope import Confirmation, Delivery, Envelope, outgoing, pack, unpack
from fanlog_service.queues.waking import Waker, WakeUp
from fanlog_service.subscriptions.model import SUBSCRIPTION_ID, Subscription

E = TypeVar("E", bound=Delivery | Confirmation)

Packed = dict[Envelope, str]
"""Shared among several backlogs, so that each message is encoded once."""


class Queued(NamedTuple):
    received: Received
    envelope: Envelope


def queued_ids(record: Record) -> dict[str, str]:
    """For a log line about a record from a subscription's queue, even one that cannot be unpacked."""
    named = SUBSCRIPTION_ID.search(record["body"], endpos=100)
    return ids_of(record) | ({"subscription_id": named[0]} if named else {})


class Backlog:
    def __init__(self, platform: Platform, subscription: Subscription) -> None:
        self._platform = platform
        self._subscription = subscription
        settings = platform.settings
        url = settings.queue_url_base + settings.queue_prefix + subscription.queue_name
        self._queue = Queue(platform.clients, url)

    def try_add(self, envelopes: Sequence[E], packed: Packed | None = None) -> list[E]:
        """Return those that may not have been added. A queue that does not exist yet is one reason.

        Those that were added and woke nobody are among them.
        """
        packed = {} if packed is None else packed
        for envelope in envelopes:
            if envelope not in packed:
                packed[envelope] = pack(envelope)
        unsent, ids = self._queue.send_with_ids(
            [outgoing(self._subscription, e, packed[e]) for e in envelopes]
        )
        # More than one receive brings are not worth naming.
        named = ids if ids and len(ids) <= MAX_BATCH_ENTRIES else ()
        if len(unsent) < len(envelopes) and not self.wake(named):
            return list(envelopes)
        return [envelopes[index] for index in unsent]

    def add(self, envelopes: Sequence[Delivery]) -> None:
        if self.try_add(envelopes):
            raise Incomplete(f"the queue of {self._subscription.id} did not take every message")

    def wake(self, queued: Sequence[str] = ()) -> bool:
        """Say whether something will look at the queue: its mapping, or else its worker."""
        if self._subscription.mapping == "enabled":
            return True
        return Waker(self._platform).wake(WakeUp(self._subscription.id, tuple(queued)))

    def receive(self, limit: int, visibility_seconds: int, wait: bool = True) -> list[Queued]:
        """One that cannot be unpacked is reported, and stays for a reader that understands it."""
        batch = []
        for each in self._queue.receive(limit, visibility_seconds, wait):
            try:
                batch.append(Queued(each, unpack(each.body)[1]))
            except Exception:
                ids = {"sqs_message_id": each.message_id, **self._subscription.ids}
                report_failure(self._platform.telemetry, "record failed", **ids)
        return batch

    def remove(self, messages: Sequence[Received]) -> bool:
        """Say whether all are gone."""
        if failed := self._queue.delete(messages):
            self._platform.telemetry.log.warning(
                "messages not deleted", count=failed, extra=self._subscription.ids
            )
        return not failed

    def discard(self, receipt_handles: Sequence[str]) -> None:
        """Best effort, for postponed messages that are no longer owed but would still count as waiting."""
        self._queue.delete_by_handle(receipt_handles)

    def postpone(self, delays: Sequence[tuple[Received, int]]) -> None:
        """Where it fails, a message comes back after the queue's own timeout instead."""
        if failed := self._queue.postpone(delays):
            log = self._platform.telemetry.log
            log.warning("messages not postponed", count=failed, extra=self._subscription.ids)

    def depth(self) -> int:
        """About how many messages it holds, counting those in flight or postponed."""
        return self._queue.count("ApproximateNumberOfMessages", "ApproximateNumberOfMessagesNotVisible")

    def waiting(self) -> int:
        """About how many messages could be received now."""
        return self._queue.count("ApproximateNumberOfMessages")

    def in_flight(self) -> int:
        """About how many messages are being sent or are postponed."""
        return self._queue.count("ApproximateNumberOfMessagesNotVisible")

    def request_probe(self) -> None:
        """Ask `push` to try some messages although the breaker is open. Best effort."""
        Waker(self._platform).invoke(WakeUp(self._subscription.id, probe=True))
