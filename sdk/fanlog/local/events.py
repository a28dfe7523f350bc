"""Lambda's queue of asynchronous invocations, for one function."""

import heapq
import json
from collections.abc import Callable, Sequence
from functools import partial
from itertools import count
from typing import NamedTuple

from fanlog.local.functions import InvocationFailed, Throttled
from fanlog.local.polling import NEVER, Context, Work
from fanlog_service.clock import as_datetime
from fanlog_service.topology import FunctionSpec, InvokeTrigger

# Each has a thread, and a connection to the emulator.
MAX_RUNNING = 250


class QueuedEvent(NamedTuple):
    due: float
    order: int
    payload: bytes
    accepted_at: float
    throttles: int = 0


class EventQueue:
    """It is not saved: a stack that starts wakes every queue that holds a message instead."""

    def __init__(
        self, function: FunctionSpec, trigger: InvokeTrigger, context: Context, sent: Callable[[str], None]
    ) -> None:
        """`sent` is told the URL of the queue that a failure has gone to."""
        self.function = function
        self.waiting: list[QueuedEvent] = []
        self.running: list[QueuedEvent] = []
        self.max_running = MAX_RUNNING
        self.delays: Callable[[], Sequence[float]] = lambda: [0]
        """How long each copy of an event waits. Lambda may be late, and may run an event twice."""
        self._trigger = trigger
        self._context = context
        self._sent = sent
        self._order = count()

    def add(self, payload: bytes) -> None:
        now = self._context.clock.now()
        for delay in self.delays():
            self._queue(QueuedEvent(now + delay, next(self._order), payload, now))

    def due(self) -> float:
        return self.waiting[0].due if self.waiting and len(self.running) < self.max_running else NEVER

    def claim(self) -> Work:
        self.running.append(heapq.heappop(self.waiting))
        return partial(self._run, self.running[-1])

    def _queue(self, event: QueuedEvent) -> None:
        with self._context.changed:
            heapq.heappush(self.waiting, event)
            self._context.changed.notify_all()

    def _run(self, event: QueuedEvent) -> None:
        clock = self._context.clock
        try:
            if clock.now() - event.accepted_at > self._trigger.max_age_seconds:
                self._give_up(event, "EventAgeExceeded")
            else:
                self._context.functions.invoke(self.function, json.loads(event.payload))
        except Throttled:
            self._queue(event._replace(due=clock.now() + 2**event.throttles, throttles=event.throttles + 1))
        except InvocationFailed:
            self._give_up(event, "RetriesExhausted")
        finally:
            with self._context.changed:
                self.running.remove(event)
                self._context.changed.notify_all()

    def _give_up(self, event: QueuedEvent, condition: str) -> None:
        resources = self._context.resources
        record = {
            "version": "1.0",
            "timestamp": as_datetime(self._context.clock.now()).isoformat(),
            "requestContext": {
                "functionArn": resources.function_arn(self.function.name),
                "condition": condition,
            },
            "requestPayload": json.loads(event.payload),
        }
        url = resources.queue_url(resources.queue_arn(self._trigger.failures))
        self._context.client("sqs").send_message(QueueUrl=url, MessageBody=json.dumps(record))
        self._sent(url)
