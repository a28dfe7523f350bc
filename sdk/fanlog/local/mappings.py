"""Lambda's event source mapping API, for queues. The emulators accept too much and would do the polling."""

from collections.abc import Callable, Iterable
from typing import Any

import msgspec
from botocore.exceptions import ClientError

from fanlog.local.polling import NEVER, Context
from fanlog_service.clock import as_datetime
from fanlog_service.topology import FunctionSpec

Params = dict[str, Any]

PAGE_SIZE = 100
_SETTINGS = ("BatchSize", "MaximumBatchingWindowInSeconds", "ScalingConfig", "FunctionResponseTypes")
_ACCEPTED = {*_SETTINGS, "UUID", "FunctionName", "EventSourceArn", "Enabled", "Tags", "MetricsConfig"}
_DELETED = "Deleted"


class Refused(Exception):
    def __init__(self, status: int, code: str, message: str) -> None:
        super().__init__(message)
        self.status = status
        self.code = code


def _invalid(message: str) -> Refused:
    return Refused(400, "InvalidParameterValueException", message)


class Mapping(msgspec.Struct):
    uuid: str
    function: str
    queue_arn: str
    settings: Params
    modified_at: float = 0.0
    passing_state: str = "Creating"
    final_state: str = "Enabled"
    settles_at: float = 0.0

    def state(self, now: float) -> str:
        return self.passing_state if now < self.settles_at else self.final_state

    def polls_from(self, now: float) -> float:
        """The earliest time at which its queue is polled. Polling goes on while it is being disabled."""
        state = self.state(now)
        if state == "Disabling":
            return 0.0
        if self.final_state != "Enabled":
            return NEVER
        return self.settles_at if state in ("Creating", "Enabling") else 0.0

    @property
    def batch_size(self) -> int:
        return int(self.settings["BatchSize"])

    @property
    def concurrency(self) -> int | None:
        limit: int | None = self.settings.get("ScalingConfig", {}).get("MaximumConcurrency")
        return limit

    @property
    def reports_failures(self) -> bool:
        return "ReportBatchItemFailures" in self.settings["FunctionResponseTypes"]


class Mappings:
    def __init__(
        self,
        specs: Iterable[FunctionSpec],
        context: Context,
        new_id: Callable[[], str],
        on_change: Callable[[Mapping], None],
        transition_seconds: float,
    ) -> None:
        self.transition_seconds = transition_seconds
        self._specs = {spec.name: spec for spec in specs}
        self._context = context
        self._new_id = new_id
        self._on_change = on_change
        self._mappings: dict[str, Mapping] = {}

    def all(self) -> list[Mapping]:
        with self._context.changed:
            now = self._context.clock.now()
            self._mappings = {m.uuid: m for m in self._mappings.values() if m.state(now) != _DELETED}
            return list(self._mappings.values())

    def add(self, mapping: Mapping) -> None:
        with self._context.changed:
            self._mappings[mapping.uuid] = mapping
            self._on_change(mapping)

    def next_transition(self) -> float:
        now = self._context.clock.now()
        return min((m.settles_at for m in self.all() if m.settles_at > now), default=NEVER)

    def answer(self, operation: str, params: Params) -> Params:
        """The reply to one call. Raises `Refused`."""
        operations = {
            "CreateEventSourceMapping": self._create,
            "GetEventSourceMapping": lambda params: self._describe(self._find(params)),
            "ListEventSourceMappings": self._list,
            "UpdateEventSourceMapping": self._update,
            "DeleteEventSourceMapping": self._delete,
        }
        if operation not in operations:
            raise NotImplementedError(f"the local runtime does not answer Lambda's {operation}")
        with self._context.changed:
            return operations[operation](params)

    def _create(self, params: Params) -> Params:
        function = self.function(params["FunctionName"])
        arn = params.get("EventSourceArn", "")
        defaults = {"BatchSize": 10, "MaximumBatchingWindowInSeconds": 0, "FunctionResponseTypes": []}
        settings = self._validated(function, arn, defaults, params)
        for other in self.all():
            if (other.function, other.queue_arn) == (function.name, arn):
                raise Refused(
                    409,
                    "ResourceConflictException",
                    f"The queue {arn} is already mapped to this function, with UUID {other.uuid}",
                )
        mapping = Mapping(self._new_id(), function.name, arn, settings)
        return self._move(mapping, "Creating", "Enabled" if params.get("Enabled", True) else "Disabled")

    def _update(self, params: Params) -> Params:
        mapping = self._at_rest(params)
        function = self._specs[mapping.function]
        if "FunctionName" in params and self.function(params["FunctionName"]) != function:
            raise NotImplementedError("the local runtime does not move a mapping to another function")
        mapping.settings = self._validated(function, mapping.queue_arn, mapping.settings, params)
        final = "Enabled" if params.get("Enabled", mapping.final_state == "Enabled") else "Disabled"
        if final == mapping.final_state:
            return self._move(mapping, "Updating", final)
        return self._move(mapping, "Enabling" if final == "Enabled" else "Disabling", final)

    def _delete(self, params: Params) -> Params:
        return self._move(self._at_rest(params), "Deleting", _DELETED)

    def _list(self, params: Params) -> Params:
        function = self.function(params["FunctionName"]).name if "FunctionName" in params else None
        found = [
            mapping
            for mapping in sorted(self.all(), key=lambda mapping: mapping.uuid)
            if function in (None, mapping.function)
            and params.get("EventSourceArn") in (None, mapping.queue_arn)
            and mapping.uuid > params.get("Marker", "")
        ]
        page = found[: min(params.get("MaxItems", PAGE_SIZE), PAGE_SIZE)]
        more = {"NextMarker": page[-1].uuid} if len(page) < len(found) else {}
        return {"EventSourceMappings": [self._describe(mapping) for mapping in page], **more}

    def _move(self, mapping: Mapping, passing: str, final: str) -> Params:
        mapping.modified_at = self._context.clock.now()
        mapping.settles_at = mapping.modified_at + self.transition_seconds
        mapping.passing_state, mapping.final_state = passing, final
        self.add(mapping)
        return {**self._describe(mapping), "State": passing}

    def _find(self, params: Params) -> Mapping:
        mapping = self._mappings.get(params["UUID"])
        if mapping is None or mapping.state(self._context.clock.now()) == _DELETED:
            raise Refused(404, "ResourceNotFoundException", "The mapping does not exist.")
        return mapping

    def _at_rest(self, params: Params) -> Mapping:
        mapping = self._find(params)
        if self._context.clock.now() < mapping.settles_at:
            raise Refused(400, "ResourceInUseException", f"The mapping is {mapping.passing_state}.")
        return mapping

    def function(self, name_or_arn: str) -> FunctionSpec:
        for spec in self._specs.values():
            arn = self._context.resources.function_arn(spec.name)
            if name_or_arn in (arn, arn.rpartition(":")[2]):
                return spec
        raise Refused(404, "ResourceNotFoundException", f"Function not found: {name_or_arn}")

    def _validated(self, function: FunctionSpec, arn: str, current: Params, params: Params) -> Params:
        if unknown := params.keys() - _ACCEPTED:
            raise _invalid(f"Unsupported for a queue's mapping: {', '.join(sorted(unknown))}")
        settings = current | {name: params[name] for name in _SETTINGS if name in params}
        size, window = settings["BatchSize"], settings["MaximumBatchingWindowInSeconds"]
        if size > 10_000 or window > 300:
            raise _invalid("A batch holds at most 10000 messages, gathered for at most 300 seconds.")
        if arn.endswith(".fifo") and (size > 10 or window):
            raise _invalid("A FIFO queue's batch holds at most 10 messages, and has no window.")
        if size > 10 and not window:
            raise _invalid("A batch size above 10 needs a batching window of at least 1 second.")
        if not 2 <= settings.get("ScalingConfig", {}).get("MaximumConcurrency", 2) <= 1000:
            raise _invalid("MaximumConcurrency must be from 2 to 1000.")
        try:
            attributes = self._context.client("sqs").get_queue_attributes(
                QueueUrl=self._context.resources.queue_url(arn), AttributeNames=["VisibilityTimeout"]
            )["Attributes"]
        except ClientError:
            raise _invalid(f"The queue {arn} does not exist.") from None
        if int(attributes["VisibilityTimeout"]) < function.timeout_seconds:
            raise _invalid(
                f"Queue visibility timeout: {attributes['VisibilityTimeout']} seconds is less than "
                f"Function timeout: {function.timeout_seconds} seconds"
            )
        return settings

    def _describe(self, mapping: Mapping) -> Params:
        function_arn = self._context.resources.function_arn(mapping.function)
        return {
            **msgspec.to_builtins(mapping.settings),
            "UUID": mapping.uuid,
            "EventSourceArn": mapping.queue_arn,
            "EventSourceMappingArn": f"{function_arn.rsplit(':', 2)[0]}:event-source-mapping:{mapping.uuid}",
            "FunctionArn": function_arn,
            "LastModified": as_datetime(mapping.modified_at),
            "State": mapping.state(self._context.clock.now()),
            "StateTransitionReason": "USER_INITIATED",
        }
