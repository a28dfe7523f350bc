"""Wakes an outbox's worker when the stream shows a new text, so that accepting one is a single write."""

from collections.abc import Callable, Sequence
from typing import Any

from fanlog_service.aws.batches import Failures, Record, failures, ids_of
from fanlog_service.platform import Platform
from fanlog_service.queues.waking import Waker, WakeUp
from fanlog_service.sms.outbox import outbox_in


class OutboxWaker:
    def __init__(self, platform: Platform, others: Callable[[Sequence[Record]], list[Record]]) -> None:
        """`others` takes the stream's other records, and returns those that must come again."""
        self._platform = platform
        self._waker = Waker(platform)
        self._others = others

    def __call__(self, event: dict[str, Any]) -> Failures:
        records = event["Records"]
        outboxes = [outbox_in(ids_of(record)["pk"]) for record in records]
        wake_ups = [WakeUp(name) for name in dict.fromkeys(outboxes) if name]
        if not all(self._platform.parallel(self._waker.wake, wake_ups)):
            self._platform.telemetry.alert("RecordFailures")
            return failures(records[:1])
        return failures(
            self._others([record for record, name in zip(records, outboxes, strict=True) if not name])
        )
