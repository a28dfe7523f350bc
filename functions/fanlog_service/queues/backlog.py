"""A push subscription's backlog. Nothing else reads or writes its queue."""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

from fanlog_service.aws.batches import Record, ids_of
from fanlog_service.aws.clients import Incomplete
from fanlog_service.aws.queues import Queue, Received
from fanlog_service.platform import Platform
from fanlog_service.queues.envelope import Envelope, Probe, outgoing, pack, unpack
from fanlog_service.subscriptions.model import SUBSCRIPTION_ID, Subscription
from fanlog_service.topology import PROBE_QUEUE

E = TypeVar("E", bound=Envelope)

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
        """Return those that may not have been added. A queue that does not exist yet is one reason."""
        packed = {} if packed is None else packed
        for envelope in envelopes:
            if envelope not in packed:
                packed[envelope] = pack(envelope)
        unsent = self._queue.send([outgoing(self._subscription, each, packed[each]) for each in envelopes])
        return [envelopes[index] for index in unsent]

    def add(self, envelopes: Sequence[Envelope]) -> None:
        if self.try_add(envelopes):
            raise Incomplete(f"the queue of {self._subscription.id} did not take every message")

    def receive(self, limit: int, visibility_seconds: int) -> list[Queued]:
        return [Queued(each, unpack(each.body)[1]) for each in self._queue.receive(limit, visibility_seconds)]

    def remove(self, messages: Sequence[Received]) -> None:
        self._queue.delete(messages)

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
        probes = Queue(self._platform.clients, self._platform.settings.queue_url(PROBE_QUEUE))
        probes.send([outgoing(self._subscription, Probe())])
