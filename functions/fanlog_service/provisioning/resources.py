"""The real queues and event source mappings. Every call here may be repeated."""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any, Literal

from fanlog_service.platform import Platform
from fanlog_service.subscriptions.mapping_plan import BUSY_WINDOW_SECONDS, MappingPlan
from fanlog_service.subscriptions.model import QUEUE_NAME
from fanlog_service.topology import DEAD_FIFO_QUEUE, DEAD_QUEUE, PUSH, QUEUE_RETENTION_SECONDS

Convergence = Literal["right", "changed", "later"]
"""`later`: a mapping is between states, and Lambda refuses changes until it settles."""

# Attempts are counted by our own records. This is only the net under a function that keeps crashing,
# and it is SQS's most because throttles, pauses and blocked FIFO groups all use up receives.
MAX_RECEIVES = 1000
# What AWS advises. `push` can use its whole timeout on a slow endpoint, so with less, a batch that Lambda
# started late after a throttle would show again while it is being sent, and subscribers would get it twice.
# The price is that a crashed invocation's messages wait this long. A retry sets its own delay.
VISIBILITY_SECONDS = 6 * PUSH.timeout_seconds + BUSY_WINDOW_SECONDS

# Lambda allows the whole AWS account 15 management calls a second, and each change here takes two.
CHANGE_SECONDS = 0.2

_SETTLED = ("Enabled", "Disabled")


class QueueResources:
    def __init__(self, platform: Platform) -> None:
        self._settings = platform.settings
        self._clients = platform.clients
        self._clock = platform.clock
        self._next_change = 0.0

    def provide_queue(self, queue_name: str) -> Convergence:
        try:
            self._update_queue(queue_name)
        except self._clients.sqs.exceptions.QueueDoesNotExist:
            self._create_queue(queue_name)
            return "changed"
        return "right"

    def provide_mapping(self, queue_name: str, plan: MappingPlan) -> Convergence:
        lambda_ = self._clients.lambda_
        settings: dict[str, Any] = {
            "FunctionName": self._settings.push_function,
            "Enabled": plan.enabled,
            "BatchSize": plan.batch_size,
            "ScalingConfig": {"MaximumConcurrency": plan.invocations},
            "FunctionResponseTypes": ["ReportBatchItemFailures"],
        }
        if not queue_name.endswith(".fifo"):
            settings["MaximumBatchingWindowInSeconds"] = plan.window_seconds
        mapping = self._mapping(queue_name)
        try:
            if mapping is None:
                lambda_.create_event_source_mapping(EventSourceArn=self._arn(queue_name), **settings)
            elif mapping["State"] not in _SETTLED:
                return "later"
            elif _plan_of(mapping) != plan:
                lambda_.update_event_source_mapping(UUID=mapping["UUID"], **settings)
            else:
                return "right"
        except (lambda_.exceptions.ResourceConflictException, lambda_.exceptions.ResourceInUseException):
            return "later"
        return "changed"

    def remove_mapping(self, queue_name: str) -> Convergence:
        lambda_, mapping = self._clients.lambda_, self._mapping(queue_name)
        if mapping is None or mapping["State"] == "Deleting":
            return "right"
        try:
            with suppress(lambda_.exceptions.ResourceNotFoundException):
                lambda_.delete_event_source_mapping(UUID=mapping["UUID"])
        except lambda_.exceptions.ResourceInUseException:
            return "later"
        return "changed"

    def remove_queue(self, queue_name: str) -> Convergence:
        try:
            self._clients.sqs.delete_queue(QueueUrl=self._url(queue_name))
        except self._clients.sqs.exceptions.QueueDoesNotExist:
            return "right"
        return "changed"

    def count(self, queue_name: str) -> int | None:
        """About how many messages a queue holds. None if it is missing, or its settings are out of date."""
        sqs = self._clients.sqs
        names: Any = [
            "VisibilityTimeout",
            "ApproximateNumberOfMessages",
            "ApproximateNumberOfMessagesNotVisible",
        ]
        try:
            found = sqs.get_queue_attributes(QueueUrl=self._url(queue_name), AttributeNames=names)[
                "Attributes"
            ]
        except sqs.exceptions.QueueDoesNotExist:
            return None
        visibility, *counts = (int(found[name]) for name in names)
        return sum(counts) if visibility == VISIBILITY_SECONDS else None

    def queue_names(self, token: str | None) -> tuple[list[str], str | None]:
        """A page of the subscription queues that exist."""
        page: dict[str, Any] = {"NextToken": token} if token else {}
        reply = self._clients.sqs.list_queues(
            QueueNamePrefix=self._full_name("sub_"), MaxResults=1000, **page
        )
        return self._own(url.rpartition("/")[2] for url in reply.get("QueueUrls", ())), reply.get("NextToken")

    def mapped_names(self, token: str | None) -> tuple[list[str], str | None]:
        """A page of the subscription queues that a mapping names."""
        page: dict[str, Any] = {"Marker": token} if token else {}
        reply = self._clients.lambda_.list_event_source_mappings(
            FunctionName=self._settings.push_function, MaxItems=100, **page
        )
        names = (mapping["EventSourceArn"].rpartition(":")[2] for mapping in reply["EventSourceMappings"])
        return self._own(names), reply.get("NextMarker")

    def _update_queue(self, queue_name: str) -> None:
        """Not reported as a change: after an upgrade every queue needs it, and that is no drift."""
        sqs, url = self._clients.sqs, self._url(queue_name)
        found = sqs.get_queue_attributes(QueueUrl=url, AttributeNames=["VisibilityTimeout"])["Attributes"]
        if int(found["VisibilityTimeout"]) != VISIBILITY_SECONDS:
            sqs.set_queue_attributes(QueueUrl=url, Attributes={"VisibilityTimeout": str(VISIBILITY_SECONDS)})

    def _create_queue(self, queue_name: str) -> None:
        fifo = queue_name.endswith(".fifo")
        net = self._settings.queue_url(DEAD_FIFO_QUEUE if fifo else DEAD_QUEUE).rpartition("/")[2]
        redrive = {
            "deadLetterTargetArn": self._settings.queue_arn_base + net,
            "maxReceiveCount": MAX_RECEIVES,
        }
        attributes: dict[Any, str] = {
            "VisibilityTimeout": str(VISIBILITY_SECONDS),
            "MessageRetentionPeriod": str(QUEUE_RETENTION_SECONDS),
            "SqsManagedSseEnabled": "true",
            "RedrivePolicy": json.dumps(redrive),
        }
        if fifo:
            attributes["FifoQueue"] = "true"
            attributes["DeduplicationScope"] = "messageGroup"
            attributes["FifoThroughputLimit"] = "perMessageGroupId"
        self._clients.sqs.create_queue(QueueName=self._full_name(queue_name), Attributes=attributes)

    def _mapping(self, queue_name: str) -> Mapping[str, Any] | None:
        self._clock.sleep(max(0, self._next_change - self._clock.now()))
        self._next_change = self._clock.now() + CHANGE_SECONDS
        arn = self._arn(queue_name)
        pages = self._clients.lambda_.get_paginator("list_event_source_mappings").paginate(
            EventSourceArn=arn, FunctionName=self._settings.push_function
        )
        return next(
            (m for page in pages for m in page["EventSourceMappings"] if m["EventSourceArn"] == arn), None
        )

    def _own(self, full_names: Iterable[str]) -> list[str]:
        prefix = self._settings.queue_prefix
        names = (name.removeprefix(prefix) for name in full_names if name.startswith(prefix))
        return [name for name in names if QUEUE_NAME.fullmatch(name)]

    def _full_name(self, queue_name: str) -> str:
        return self._settings.queue_prefix + queue_name

    def _url(self, queue_name: str) -> str:
        return self._settings.queue_url_base + self._full_name(queue_name)

    def _arn(self, queue_name: str) -> str:
        return self._settings.queue_arn_base + self._full_name(queue_name)


def _plan_of(mapping: Mapping[str, Any]) -> MappingPlan:
    return MappingPlan(
        enabled=mapping["State"] == "Enabled",
        batch_size=mapping["BatchSize"],
        window_seconds=mapping.get("MaximumBatchingWindowInSeconds", 0),
        invocations=mapping.get("ScalingConfig", {}).get("MaximumConcurrency", 0),
    )
