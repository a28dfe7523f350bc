"""Asking `push` to look at a sleeping subscription's queue: now with a wake-up, or later with a timer."""

from contextlib import suppress
from math import ceil

import msgspec

from fanlog_service.aws.clients import AWS_FAILURES, Incomplete
from fanlog_service.aws.queues import Outgoing, Queue
from fanlog_service.platform import Platform
from fanlog_service.queues.envelope import Direct, Timer, body_of
from fanlog_service.topology import TIMER_QUEUE

# The longest that SQS delays a message.
MAX_TIMER_SECONDS = 900
DIRECT_RETRY_SECONDS = 5


class WakeUp(msgspec.Struct, frozen=True, omit_defaults=True):
    """The event of an asynchronous invocation of `push`."""

    subscription_id: str
    """Or the name of a route's outbox."""
    queued: tuple[str, ...] = ()
    """SQS's ids for all that its sender added. Without them, the worker cannot know when it has seen all."""
    scheduled: bool = False
    """It comes from a timer that the worker set for itself, so it brings no news."""
    probe: bool = False
    """Try some messages although the breaker is open."""


class DirectSend(msgspec.Struct, frozen=True):
    """The event of an invocation that sends one `Direct` envelope, packed as for a queue."""

    direct: str


class Waker:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform

    def wake(self, wake_up: WakeUp) -> bool:
        """Say whether it, or a timer in its place, is sure to be on its way."""
        return self.invoke(wake_up) or self.set_timer(wake_up.subscription_id, 0)

    def send_directly(self, subscription_id: str, envelope: Direct) -> bool:
        """Say whether it is sure to be on its way."""
        event = DirectSend(body_of(subscription_id, envelope))
        return self.invoke(event) or self.delay(subscription_id, envelope, DIRECT_RETRY_SECONDS)

    def retry_directly(self, subscription_id: str, envelope: Direct, seconds: float) -> None:
        if not self.delay(subscription_id, envelope, min(seconds, MAX_TIMER_SECONDS)):
            raise Incomplete(f"the timer queue did not take a direct send of {subscription_id}")

    def invoke(self, event: WakeUp | DirectSend) -> bool:
        with suppress(*AWS_FAILURES):
            self._platform.clients.lambda_.invoke(
                FunctionName=self._platform.settings.push_function,
                InvocationType="Event",
                Payload=msgspec.json.encode(event),
            )
            return True
        return False

    def set_timer(self, subscription_id: str, seconds: float, *, scheduled: bool = False) -> bool:
        return self.delay(subscription_id, Timer(scheduled), seconds)

    def delay(self, subscription_id: str, envelope: Timer | Direct, seconds: float) -> bool:
        timers = Queue(self._platform.clients, self._platform.settings.queue_url(TIMER_QUEUE))
        timer = Outgoing(body_of(subscription_id, envelope), delay_seconds=ceil(seconds))
        return not timers.send([timer])
