"""The push function's kinds of event: a wake-up, a direct send, a batch of timers, and a mapping's batch."""

from collections.abc import Callable
from typing import Any, Protocol

import msgspec

from fanlog_service.aws.batches import Failures
from fanlog_service.delivery.batch import BatchHandler
from fanlog_service.delivery.direct import DirectSender
from fanlog_service.delivery.mapped import MappedBatches
from fanlog_service.delivery.timers import Timers
from fanlog_service.delivery.worker import Worker
from fanlog_service.platform import Platform
from fanlog_service.queues.envelope import SnsDirect, unpack_direct
from fanlog_service.queues.waking import WakeUp


class OtherWorker(Protocol):
    """Serves queues that are no subscription's, with the same wake-ups, timers and leases."""

    def serves(self, name: str) -> bool: ...

    def run(self, name: str) -> None: ...


class Pusher:
    def __init__(
        self,
        platform: Platform,
        batches: BatchHandler,
        other: OtherWorker,
        sns: Callable[[str, SnsDirect], None],
    ) -> None:
        self._sns = sns
        self._other = other
        self._worker = Worker(platform, batches)
        self._direct = DirectSender(platform, batches)
        self._timers = Timers(platform)
        self._mapped = MappedBatches(platform, batches)
        self.close = batches.close

    def __call__(self, event: dict[str, Any]) -> Failures | None:
        if "direct" in event:
            subscription_id, envelope = unpack_direct(event["direct"])
            if isinstance(envelope, SnsDirect):
                self._sns(subscription_id, envelope)
            else:
                self._direct.send(subscription_id, envelope)
            return None
        if "Records" not in event:
            wake_up = msgspec.convert(event, WakeUp)
            if self._other.serves(wake_up.subscription_id):
                self._other.run(wake_up.subscription_id)
            else:
                self._worker.run(wake_up)
            return None
        if self._timers.sent(event["Records"][0]):
            return self._timers.handle(event)
        return self._mapped.handle(event["Records"])
