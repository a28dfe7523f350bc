"""The timer queue. It holds timers, direct sends that must wait, and the invocations that Lambda gave up on.

Nothing is sent to an endpoint from here: one that hangs would hold up every other subscription's timers.
"""

from typing import Any

import msgspec
from msgspec.structs import replace

from fanlog_service.aws.batches import Failures, Record, each_record
from fanlog_service.aws.clients import Incomplete
from fanlog_service.delivery.schedule import Schedule
from fanlog_service.platform import Platform
from fanlog_service.queues.backlog import queued_ids
from fanlog_service.queues.envelope import Direct, Envelope, Probe, Timer, unpack, unpack_direct
from fanlog_service.queues.waking import MAX_TIMER_SECONDS, Waker, WakeUp
from fanlog_service.subscriptions.mapping_plan import LEASE_SECONDS
from fanlog_service.topology import TIMER_QUEUE

RETRY_SECONDS = 5


class FailedInvocation(msgspec.Struct, rename="camel"):
    """What Lambda sends to a function's failure destination."""

    request_payload: dict[str, Any]


class Timers:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._waker = Waker(platform)

    def sent(self, record: Record) -> bool:
        name = self._platform.settings.queue_url(TIMER_QUEUE).rpartition("/")[2]
        return bool(record["eventSourceARN"].endswith(f":{name}"))

    def handle(self, event: dict[str, Any]) -> Failures:
        return each_record(event, self._pass_on, self._platform.telemetry, queued_ids)

    def _pass_on(self, record: Record) -> None:
        if record["body"].startswith("{"):
            passed_on = self._repeat(
                msgspec.json.decode(record["body"], type=FailedInvocation).request_payload
            )
        else:
            passed_on = self._invoke(*unpack(record["body"]))
        if not passed_on:
            raise Incomplete("neither Lambda nor SQS took a wake-up")

    def _repeat(self, event: dict[str, Any]) -> bool:
        if "direct" in event:
            return self._waker.delay(*unpack_direct(event["direct"]), LEASE_SECONDS)
        # Any sooner, the next wake-up would leave its work to a holder of the lease that has died.
        return self._waker.set_timer(msgspec.convert(event, WakeUp).subscription_id, LEASE_SECONDS + 1)

    def _invoke(self, subscription_id: str, envelope: Envelope) -> bool:
        if isinstance(envelope, Direct):
            return self._waker.send_directly(subscription_id, envelope)
        scheduled = isinstance(envelope, Timer) and envelope.scheduled
        wake_up = WakeUp(subscription_id, scheduled=scheduled, probe=isinstance(envelope, Probe))
        return self._waker.invoke(wake_up) or self._waker.set_timer(subscription_id, RETRY_SECONDS)


def with_timer(platform: Platform, subscription_id: str, schedule: Schedule) -> Schedule | None:
    """The schedule, once a timer is set for its next look. None if that failed."""
    now = platform.clock.now()
    if schedule.next_look is None:
        return schedule
    seconds = min(max(1, schedule.next_look - now), MAX_TIMER_SECONDS)
    # One that is due about now may be the very one that woke this worker.
    if now + platform.settings.clock_skew_seconds < schedule.timer_at <= now + seconds:
        return schedule
    sent = Waker(platform).set_timer(subscription_id, seconds, scheduled=True)
    if not sent:
        # The successor will try again, and must not spin while SQS is down.
        platform.clock.sleep(1)
        return None
    return replace(schedule, timer_at=now + seconds)
