"""What goes wrong in AWS. Each seed draws its own mix, since one fault that is always on hides others."""

import logging
from collections import Counter
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from fanlog.local.functions import Killed, Throttled
from fanlog_service import topology
from tests.simulation.scheduler import Halted
from tests.support.strict.faults import Faults

TIMEOUTS = {spec.name: spec.timeout_seconds for spec in topology.FUNCTIONS}
BACKGROUND = ("fanout", "sequence", "push", "jobs", "provision", "fold", "notify", "sweep")

_WRITES = ("PutItem", "UpdateItem", "DeleteItem", "TransactWriteItems")
_SQS_BATCHES = ("SendMessageBatch", "DeleteMessageBatch", "ChangeMessageVisibilityBatch")


class _Effects(Faults):
    """The ready-made faults, handed back instead of installed."""

    def __init__(self, rng):
        self.rng = rng

    def inject(self, effect, operation=None, **which):
        return effect


@dataclass(eq=False)
class _Invocation:
    deadline: float
    dead: bool = False
    struck: bool = False
    """Whether it has met any fault."""
    effect: object = None
    """The fault of the call in hand, which lasts through botocore's repeats of it."""


_invocation = ContextVar("simulated_invocation")

_ENDS = (Killed, Halted)
# A killed function's other deliveries die with it, and asyncio would complain that nobody asked them why.
logging.getLogger("asyncio").addFilter(lambda log: not (log.exc_info and isinstance(log.exc_info[1], _ENDS)))


class Storm:
    def __init__(self, stack, rng):
        self.raging = False
        self.injected = Counter()
        self._stack = stack
        self._clock = stack.clock
        self._rng = rng
        self.running = Counter()
        self.senders = {}
        """The invocation that put each message in its queue."""
        effects = _Effects(rng)
        # The operations that it can strike (None for any), its greatest rate, and its effect.
        kinds = {
            "throttle": (None, 0.02, effects.throttle()),
            "server error": (None, 0.01, effects.fail()),
            "lost reply": (None, 0.03, effects.lose_reply()),
            "timeout after a write": ((*_WRITES, *_SQS_BATCHES), 0.03, effects.lose_reply(attempts=3)),
            "crash before a call": (None, 0.02, effects.crash()),
            "crash after a call": (None, 0.02, effects.crash(after=True)),
            "transaction conflict": (_WRITES, 0.1, effects.conflict()),
            "failed batch entry": (_SQS_BATCHES, 0.3, effects.fail_entries()),
            "unprocessed item": (("BatchGetItem", "BatchWriteItem"), 0.2, effects.leave_unprocessed(None)),
            "short page": (("Query",), 0.2, effects.short_pages()),
            "false-empty receive": (("ReceiveMessage",), 0.3, effects.receive_nothing()),
            "short receive": (("ReceiveMessage",), 0.5, effects.receive_one()),
        }
        self._kinds = [
            (name, operations, rate * rng.choice([0, 0.3, 1]), effect)
            for name, (operations, rate, effect) in kinds.items()
        ]
        self._stalls = rng.choice([0.01, 0.05, 0.15])
        self._lost_results = rng.choice([0, 0.05])
        self._late_events, self._repeated_events, self._throttled_events = rng.choices([0, 0.1, 0.3], k=3)
        stack.runtime.events[topology.PUSH.name].delays = self._event_delays
        stack.aws.intercept(self._around_queue_call)
        stack.aws.intercept(self._around_call)

    def rage(self):
        """A task: the faults that last a while, until `raging` is turned off."""
        rng, aws = self._rng, self._stack.aws
        aws.streams.shuffle = rng.random() < 0.7
        aws.streams.duplicates = rng.choice([0, 0.2])
        while self.raging:
            stale = [self._stale_indexes, self._stale_counts]
            rng.choice([*stale, self._outage, self._shuffled_queues, self._cold_starts])()
            self._wait(rng.uniform(0, 8))
        aws.streams.shuffle, aws.streams.duplicates = False, 0

    @contextmanager
    def around_invocation(self, function, event):
        if self.raging and "subscription_id" in event and self._rng.random() < self._throttled_events:
            self.injected["throttled wake-up"] += 1
            raise Throttled(function)
        invocation = _Invocation(self._clock.now() + TIMEOUTS[function])
        _invocation.set(invocation)
        if self.raging:
            self._note_overlap_and_order(event)
        self.running[function] += 1
        try:
            yield
        except BaseException:
            invocation.dead = invocation.struck = True
            raise
        finally:
            self.running[function] -= 1
        if self.raging and self._rng.random() < self._lost_results:
            self.injected["lost result"] += 1
            raise Killed("its work was done, but Lambda never heard")

    @property
    def invocation(self):
        return _invocation.get()

    def pass_time(self, seconds):
        """Let an invocation wait on the network. It may not live to see the end of that."""
        invocation = _invocation.get()
        if not invocation.dead:
            self._clock.sleep(max(0, min(seconds, invocation.deadline - self._clock.now())))
        if invocation.dead or self._clock.now() >= invocation.deadline:
            invocation.dead = True
            raise Killed("it has crashed or run out of time")

    def _around_call(self, call, proceed):
        invocation = _invocation.get(None)
        if invocation is None:
            return proceed(call)  # The operator, making accounts.
        self.pass_time(self._latency())
        if call.attempt == 1:
            invocation.effect = self._strike(call) if self.raging else None
            invocation.struck |= invocation.effect is not None
        try:
            return invocation.effect(call, proceed) if invocation.effect else proceed(call)
        except Killed:
            invocation.dead = True
            raise

    def _around_queue_call(self, call, proceed):
        """Let others run during a long poll, and note who sends what."""
        if call.operation == "ReceiveMessage":
            for _ in range(4 * call.params["WaitTimeSeconds"]):
                if (reply := proceed(call.with_params(WaitTimeSeconds=0))).get("Messages"):
                    return reply
                self.pass_time(0.25)
            return proceed(call.with_params(WaitTimeSeconds=0))
        reply = proceed(call)
        for sent in reply.get("Successful", ()) if call.operation == "SendMessageBatch" else ():
            self.senders.setdefault(sent["MessageId"], self.invocation)
        return reply

    def _event_delays(self):
        rng = self._rng
        if not self.raging:
            return [0]
        copies = 1 + (rng.random() < self._repeated_events)
        delays = [
            rng.choice([2, 10, 90]) * rng.random() * (rng.random() < self._late_events) for _ in range(copies)
        ]
        self.injected.update({"repeated wake-up": copies - 1, "late wake-up": sum(map(bool, delays))})
        return delays

    def _latency(self):
        """A stall is what lets whole invocations, and users' calls, run between two calls of another."""
        if self.raging and self._rng.random() < self._stalls:
            return self._rng.uniform(0.1, 3)
        return self._rng.uniform(0.001, 0.01)

    def _strike(self, call):
        for name, operations, rate, effect in self._kinds:
            if (operations is None or call.operation in operations) and self._rng.random() < rate:
                self.injected[name] += 1
                return effect
        return None

    def _note_overlap_and_order(self, event):
        self.injected["interleaved invocation"] += self.running.total() > 0
        changes = [record["eventID"] for record in event.get("Records", ()) if "eventID" in record]
        self.injected["duplicate record"] += len(changes) - len(set(changes))
        self.injected["reordered batch"] += changes != sorted(changes)

    def _stale_indexes(self):
        self.injected["stale index"] += 1
        self._stack.aws.dynamodb.freeze_indexes()
        self._wait(self._rng.choice([2, 10, 70]))
        self._stack.aws.dynamodb.thaw_indexes()

    def _stale_counts(self):
        self.injected["stale counts"] += 1
        self._stack.aws.sqs.count_lag = 60
        self._wait(self._rng.choice([10, 70, 200]))
        self._stack.aws.sqs.count_lag = 0

    def _outage(self):
        self.injected["function outage"] += 1
        function = self._rng.choice(BACKGROUND)
        self._stack.stop(function)
        # The longest outlasts the five minutes for which SQS drops a repeated message.
        self._wait(self._rng.choice([1, 3, 10, 320]))
        self._stack.start(function)

    def _shuffled_queues(self):
        for queue in self._stack.aws.sqs.queues.values():
            if not queue.fifo and len(queue.messages) > 1:
                self.injected["reordered batch"] += 1
                queue.messages = dict(self._rng.sample(list(queue.messages.items()), len(queue.messages)))

    def _cold_starts(self):
        self._stack.recycle()

    def _wait(self, seconds):
        end = self._clock.now() + seconds
        while self.raging and self._clock.now() < end:
            self._clock.sleep(min(5, seconds))
