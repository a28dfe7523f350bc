"""All that AWS does around the functions, built from the topology. It does no work unless asked: the live
stack asks from threads, and tests ask one step at a time."""

import threading
from collections import abc
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from random import Random, SystemRandom
from typing import Any, TextIO
from uuid import UUID

from botocore.awsrequest import AWSResponse, HTTPHeaders

from fanlog.local.events import EventQueue
from fanlog.local.functions import Functions, Killed, Observer
from fanlog.local.gateway import Gateway
from fanlog.local.mappings import Mapping, Mappings, Params, Refused
from fanlog.local.polling import NEVER, Context, Poller, Work
from fanlog.local.queues import QueuePoller
from fanlog.local.resources import install
from fanlog.local.schedule import Schedule
from fanlog.local.streams import StreamPoller
from fanlog_service import topology
from fanlog_service.aws.clients import MAX_CONNECTIONS, Clients
from fanlog_service.clock import Clock
from fanlog_service.invocation import Builder
from fanlog_service.platform import Platform
from fanlog_service.settings import Settings
from fanlog_service.telemetry import Telemetry
from fanlog_service.topology import FunctionSpec, InvokeTrigger, QueueTrigger, ScheduleTrigger, StreamTrigger

RUNTIME = "runtime"
"""The caller of the AWS calls that Lambda and CloudFormation would make."""

Connect = Callable[[str, str, str], Any]
"""Makes a botocore client from a caller, a service and a region."""

_ITEM_WRITES = {"PutItem", "UpdateItem", "DeleteItem"}
_QUEUE_CHANGES = ("SendMessage", "ChangeMessageVisibility")


@dataclass(frozen=True)
class Options:
    public_url: str
    region: str
    environ: abc.Mapping[str, str] = field(default_factory=dict)
    """Settings to add or replace."""
    builders: abc.Mapping[str, Builder] = field(default_factory=dict)
    """Code to run instead of a function's own, by the function's name."""
    functions: Sequence[FunctionSpec] = topology.FUNCTIONS
    observer: Observer = field(default_factory=Observer)
    new_rng: Callable[[], Random] = SystemRandom
    threads: int = MAX_CONNECTIONS
    schedule_seconds: float | None = None
    """Replaces the interval of every schedule."""
    mapping_seconds: float = 0
    """How long a mapping stays in a state such as Creating."""
    idle_seconds: float = NEVER
    on_mapping_change: Callable[[], None] = lambda: None


class Runtime:
    def __init__(self, connect: Connect, clock: Clock, log: TextIO, options: Options) -> None:
        self.changed = threading.Condition()
        self.closed = False
        self.streams: list[StreamPoller] = []
        self.schedules: list[Schedule] = []
        self.events: dict[str, EventQueue] = {}
        """By the name of the function."""
        self._queues: dict[str, dict[str, QueuePoller]] = {}
        self._connect = connect
        self._clock = clock
        self._log = log
        self._options = options
        self._specs = {spec.name: spec for spec in options.functions}
        self._clients: dict[tuple[str, str, str], Any] = {}
        self._clients_lock = threading.Lock()
        self._rng = options.new_rng()

        own_client = partial(self.client, RUNTIME)
        self.resources = install(own_client)
        self.environ = {**self.resources.environ(options.public_url), **options.environ}
        self.functions = Functions(self.platform, clock, options.observer, options.builders)
        self.gateway = Gateway(options.functions, self.functions, clock, self.resources.account, self._new_id)
        self._context = Context(
            self.functions, self.resources, clock, own_client, self.changed, options.idle_seconds
        )
        self.mappings = Mappings(
            options.functions, self._context, self._new_id, self._mapping_changed, options.mapping_seconds
        )
        self._declared: set[str] = set()
        for spec in options.functions:
            for trigger in spec.triggers:
                self._wire(spec, trigger)

    def platform(self, name: str) -> Platform:
        """A platform like a function's. What is written through it wakes the pollers."""
        return Platform(
            Settings(self.environ),
            Clients(partial(self.client, name)),
            self._clock,
            self._options.new_rng(),
            Telemetry(name, "Local", self._clock, self._log),
            self._options.threads,
        )

    def client(self, caller: str, service: str, region: str | None = None) -> Any:
        key = (caller, service, region or self._options.region)
        with self._clients_lock:
            if key not in self._clients:
                client = self._clients[key] = self._connect(*key)
                if caller != RUNTIME:
                    # The ids keep a client that callers share from being hooked twice.
                    events = client.meta.events
                    events.register("before-parameter-build", self._keep_params, "fanlog-params")
                    events.register("before-call", self._before_call, "fanlog-before")
                    events.register("after-call", self._after_call, "fanlog-after")
            return self._clients[key]

    def queues(self) -> list[QueuePoller]:
        with self.changed:
            return [poller for pollers in self._queues.values() for poller in pollers.values()]

    def pollers(self) -> list[Poller]:
        """The pollers of streams and queues, and the queues of asynchronous invocations."""
        return [*self.streams, *self.queues(), *self.events.values()]

    def next_due(self, pollers: Iterable[Poller]) -> float:
        with self.changed:
            return min(map(self._due, pollers), default=NEVER)

    def due_work(self, pollers: Iterable[Poller]) -> Iterator[Work]:
        """Claim a piece of work from each poller that has some. Whatever is taken must be run."""
        for poller in pollers:
            with self.changed:
                work = poller.claim() if self._due(poller) <= self._clock.now() else None
            if work:
                yield work

    def created_mappings(self) -> list[Mapping]:
        """The mappings that functions made, as opposed to those of the topology."""
        return [mapping for mapping in self.mappings.all() if mapping.uuid not in self._declared]

    def wake_queue(self, url: str, after: float = 0) -> None:
        with self.changed:
            for poller in self._queues.get(url.rpartition("/")[2], {}).values():
                poller.alarms.ring_in(after)

    def wake_table(self, name: str) -> None:
        for poller in self.streams:
            if poller.table_name == name:
                poller.alarms.ring_in()

    def close(self) -> None:
        """Close the environments. An invocation that is still running dies at its next AWS call."""
        self.closed = True
        self.functions.stopped.update(self._specs)
        self.functions.recycle()

    def _due(self, poller: Poller) -> float:
        return NEVER if poller.function.name in self.functions.stopped else poller.due()

    def _new_id(self) -> str:
        return str(UUID(int=self._rng.getrandbits(128), version=4))

    def _wire(self, spec: FunctionSpec, trigger: topology.Trigger) -> None:
        match trigger:
            case StreamTrigger():
                self.streams.append(StreamPoller(spec, trigger, self._context))
            case ScheduleTrigger():
                every = self._options.schedule_seconds or trigger.every_seconds
                self.schedules.append(Schedule(spec, every, self._context))
            case InvokeTrigger():
                self.events[spec.name] = EventQueue(spec, trigger, self._context, self.wake_queue)
            case QueueTrigger():
                settings = {
                    "BatchSize": trigger.batch_size,
                    "MaximumBatchingWindowInSeconds": 0,
                    "FunctionResponseTypes": ["ReportBatchItemFailures"],
                }
                mapping = Mapping(
                    self._new_id(), spec.name, self.resources.queue_arn(trigger.queue), settings
                )
                self._declared.add(mapping.uuid)
                self.mappings.add(mapping)

    def _mapping_changed(self, mapping: Mapping) -> None:
        pollers = self._queues.setdefault(mapping.queue_arn.rpartition(":")[2], {})
        if mapping.passing_state == "Deleting":
            pollers.pop(mapping.uuid, None)
        elif mapping.uuid not in pollers:
            # There may be thousands of subscriptions' queues, and only hooked calls write to them.
            patience = 1 if mapping.uuid in self._declared else 20
            context = self._context._replace(idle_seconds=patience * self._context.idle_seconds)
            pollers[mapping.uuid] = QueuePoller(self._specs[mapping.function], mapping, context)
        self.changed.notify_all()

    def _keep_params(self, params: Params, context: Params, **_: Any) -> None:
        context["fanlog_params"] = params

    def _before_call(self, model: Any, context: Params, **_: Any) -> tuple[AWSResponse, Params] | None:
        if self.closed:
            raise Killed("the stack has stopped")
        if model.service_model.service_name != "lambda":
            return None
        params = context["fanlog_params"]
        try:
            if model.name == "Invoke":
                status, reply = 202, self._invoke(params)
            else:
                status, reply = 200, self.mappings.answer(model.name, params)
        except Refused as refused:
            status, reply = refused.status, {"Error": {"Code": refused.code, "Message": str(refused)}}
        if status == 200 and model.name.startswith(("Create", "Update", "Delete")):
            self._options.on_mapping_change()
        reply["ResponseMetadata"] = {"HTTPStatusCode": status}
        return AWSResponse("", status, HTTPHeaders(), None), reply

    def _invoke(self, params: Params) -> Params:
        if params.get("InvocationType") != "Event":
            raise NotImplementedError("the local runtime invokes a function only asynchronously")
        self.events[self.mappings.function(params["FunctionName"]).name].add(params["Payload"])
        return {"StatusCode": 202}

    def _after_call(self, http_response: Any, model: Any, context: Params, **_: Any) -> None:
        if http_response.status_code >= 300:
            return
        operation, params = model.name, context["fanlog_params"]
        if operation in _ITEM_WRITES:
            self.wake_table(params["TableName"])
        elif operation == "BatchWriteItem":
            for table in params["RequestItems"]:
                self.wake_table(table)
        elif operation == "TransactWriteItems":
            for table in {write["TableName"] for item in params["TransactItems"] for write in item.values()}:
                self.wake_table(table)
        elif operation.startswith(_QUEUE_CHANGES):
            entries = params.get("Entries", [params])
            for delay in {e.get("DelaySeconds") or e.get("VisibilityTimeout") or 0 for e in entries}:
                self.wake_queue(params["QueueUrl"], delay)
        elif operation.startswith("DeleteMessage") and params["QueueUrl"].endswith(".fifo"):
            self.wake_queue(params["QueueUrl"])
        elif operation == "ReceiveMessage" and "VisibilityTimeout" in params:
            self.wake_queue(params["QueueUrl"], params["VisibilityTimeout"])
