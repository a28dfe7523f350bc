"""A deployment's functions, mappings and alarms, as AWS has them now."""

import re
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

from fanlog_service import topology
from fanlog_service.operations.outputs import NotDeployed, Outputs
from fanlog_service.settings import Settings
from fanlog_service.topology import QueueSpec, QueueTrigger, StreamTrigger, TableSpec


class HiddenSettings(Exception):
    """Lambda withholds an environment from a caller who may not use the key that encrypts it."""


class Feed(NamedTuple):
    """A stream or queue, and the function that a mapping should feed it to."""

    function: str
    source: TableSpec | QueueSpec

    def __str__(self) -> str:
        kind = "stream" if isinstance(self.source, TableSpec) else "queue"
        return f"the {self.source.name} {kind} to {self.function}"


FEEDS = tuple(
    Feed(function.name, trigger.table if isinstance(trigger, StreamTrigger) else trigger.queue)
    for function in topology.FUNCTIONS
    for trigger in function.triggers
    if isinstance(trigger, StreamTrigger | QueueTrigger)
)


class Mapping(NamedTuple):
    uuid: str
    state: str
    last_result: str
    """Of a stream's last poll. It starts with `PROBLEM` if that failed."""


class Alarm(NamedTuple):
    name: str
    kind: str
    firing: bool
    configured_at: float
    has_action: bool


class Wiring:
    def __init__(self, client: Callable[[str], Any], stack: str, outputs: Outputs) -> None:
        self._client = client
        self._lambda = client("lambda")
        self._stack = stack
        # A queue is called NAME_WHAT, and no deployment's name has an underscore.
        self._name = outputs.sequence_queue.rpartition("/")[2].partition("_")[0]

    def log_group(self, function: str) -> str:
        return str(self._function(function)["LoggingConfig"]["LogGroup"])

    def mapping(self, feed: Feed) -> Mapping | None:
        wanted = {"FunctionName": self._function(feed.function)["FunctionName"]}
        if isinstance(feed.source, TableSpec):
            source = f":table/{self._settings.table_name(feed.source)}/stream/"
        else:
            name = self._settings.queue_prefix + feed.source.name + (".fifo" if feed.source.fifo else "")
            # `push` also has a mapping for each active subscription, which would take many pages.
            source = wanted["EventSourceArn"] = self._settings.queue_arn_base + name
        for page in self._lambda.get_paginator("list_event_source_mappings").paginate(**wanted):
            for found in page["EventSourceMappings"]:
                if source in found["EventSourceArn"]:
                    return Mapping(found["UUID"], found["State"], found.get("LastProcessingResult", ""))
        return None

    def alarms(self) -> list[Alarm]:
        paginator = self._client("cloudwatch").get_paginator("describe_alarms")
        alarms = []
        for page in paginator.paginate(AlarmNamePrefix=f"{self._name}-"):
            for found in page["MetricAlarms"]:
                # The prefix also finds the alarms of a deployment whose name begins with this one's.
                named = re.fullmatch(r"(\w+)(-\w+)?", found["AlarmName"].removeprefix(f"{self._name}-"))
                if named and found.get("AlarmDescription", "").endswith(f"#{named[1].lower()}"):
                    alarms.append(
                        Alarm(
                            found["AlarmName"],
                            kind=named[1],
                            firing=found["StateValue"] == "ALARM",
                            configured_at=found["AlarmConfigurationUpdatedTimestamp"].timestamp(),
                            has_action=bool(found.get("AlarmActions")),
                        )
                    )
        return alarms

    def _function(self, name: str) -> Any:
        if name not in self._functions:
            raise NotDeployed(f"the stack {self._stack} has no function {name}")
        return self._functions[name]

    @cached_property
    def _settings(self) -> Settings:
        variables = {}
        for name, function in self._functions.items():
            environment = function.get("Environment", {})
            if error := environment.get("Error"):
                raise HiddenSettings(f"Lambda withholds the environment of {name}: {error.get('ErrorCode')}")
            variables.update(environment.get("Variables", {}))
        return Settings(variables)

    @cached_property
    def _functions(self) -> dict[str, Any]:
        """The stack may also hold its owner's functions, and another deployment's."""
        described = {f"{self._name} {spec.name}": spec.name for spec in topology.FUNCTIONS}
        pages = self._client("cloudformation").get_paginator("list_stack_resources")
        found = {}
        for page in pages.paginate(StackName=self._stack):
            for resource in page["StackResourceSummaries"]:
                if resource["ResourceType"] == "AWS::Lambda::Function":
                    function = self._configuration(resource.get("PhysicalResourceId"))
                    if name := described.get(function.get("Description", "")):
                        found[name] = function
        return found

    def _configuration(self, function_name: str | None) -> Any:
        try:
            # GetFunction has a limit of its own. GetFunctionConfiguration shares the account's 15 a second.
            return (
                self._lambda.get_function(FunctionName=function_name)["Configuration"]
                if function_name
                else {}
            )
        except self._lambda.exceptions.ResourceNotFoundException:
            return {}
