"""Turns a function's entry in `access.py` into IAM statements and environment variables."""

from collections.abc import Collection

from aws_cdk import Stack

from fanlog.cdk.access import QUERY_INDEX, Access
from fanlog.cdk.function import Function
from fanlog.cdk.options import Options
from fanlog.cdk.storage import Storage
from fanlog_service import topology


class Grants:
    def __init__(self, *, options: Options, storage: Storage, public_url: str, push: Function) -> None:
        self._storage = storage
        self._push = push
        self._queue_prefix = options.queue_prefix
        self._settings = {
            **{spec.setting: queue.queue_url for spec, queue in storage.queues.items()},
            "FANLOG_PUBLIC_URL": public_url,
            "FANLOG_MAX_MAPPINGS": str(options.max_mappings),
            "FANLOG_QUEUE_PREFIX": options.queue_prefix,
            "FANLOG_QUEUE_URL_BASE": storage.queue_url_base,
            "FANLOG_QUEUE_ARN_BASE": storage.queue_arn_base,
            "FANLOG_ALLOW_HTTP": str(options.allow_http).lower(),
            "FANLOG_EXTRA_RANGES": ",".join(options.extra_ranges),
            "FANLOG_DEAD_LETTER_DAYS": str(options.dead_letter_days or 0),
        }

    def give(self, function: Function, access: Access) -> None:
        for setting in access.settings:
            function.set(setting, self._settings[setting])
        for table_spec, actions in access.tables.items():
            table = self._storage.tables[table_spec]
            function.set(table_spec.setting, table.table_name)
            if direct := _named("dynamodb", actions) - _named("dynamodb", QUERY_INDEX):
                function.allow(direct, table.table_arn)
            if QUERY_INDEX in actions.split():
                function.allow(["dynamodb:Query"], f"{table.table_arn}/index/{topology.INDEX_NAME}")
        for queue_spec, actions in access.queues.items():
            queue = self._storage.queues[queue_spec]
            function.set(queue_spec.setting, queue.queue_url)
            function.allow(_named("sqs", actions), queue.queue_arn)
        if access.key:
            function.set("FANLOG_KEY_ID", self._storage.key.key_arn)
            function.allow(_named("kms", access.key), self._storage.key.key_arn)
        if access.subscription_queues:
            function.set("FANLOG_QUEUE_PREFIX", self._queue_prefix)
            function.set("FANLOG_QUEUE_URL_BASE", self._storage.queue_url_base)
            allow_on_subscription_queues(function, access.subscription_queues.split(), self._storage)
        if access.mappings:
            allow_on_mappings(function, access.mappings.split(), self._push)
        if access.wakes:
            self._allow_waking(function)
        if access.subscribers_queues:
            self._allow_subscribers_queues(function)

    def _allow_waking(self, function: Function) -> None:
        timers = self._storage.queues[topology.TIMER_QUEUE]
        function.set(topology.TIMER_QUEUE.setting, timers.queue_url)
        function.allow(["sqs:SendMessage"], timers.queue_arn)
        if function is self._push:
            function.allow_invoking_itself()
        else:
            function.set("FANLOG_PUSH_FUNCTION", self._push.resource.function_arn)
            function.allow(["lambda:InvokeFunction"], self._push.resource.function_arn)

    def _allow_subscribers_queues(self, function: Function) -> None:
        """Another account's queue policy decides for itself. In this account IAM alone would be enough,
        so any tenant could name any of the operator's queues: there, a queue must opt in by its tag."""
        stack, send = Stack.of(function), ["sqs:SendMessage"]
        function.allow(
            send,
            f"arn:{stack.partition}:sqs:*:*:*",
            when={"StringNotEquals": {"aws:ResourceAccount": stack.account}},
            why_wildcard="Subscribers name their own queues, whose policies must let this role in.",
        )
        function.allow(
            send,
            f"arn:{stack.partition}:sqs:*:{stack.account}:*",
            when={"StringEquals": {f"aws:ResourceTag/{topology.SUBSCRIBER_TAG}": "true"}},
            why_wildcard="Only the queues that the operator has tagged.",
        )
        # `push` needs the timer queue itself. Subscribing refuses that one by its name, as it does them all.
        own = [
            queue.queue_arn for spec, queue in self._storage.queues.items() if spec != topology.TIMER_QUEUE
        ]
        function.deny(send, self._storage.subscription_queue_arns, *own)


def allow_on_subscription_queues(function: Function, actions: Collection[str], storage: Storage) -> None:
    for action in actions:
        function.allow(
            [f"sqs:{action}"],
            "*" if action == "ListQueues" else storage.subscription_queue_arns,
            why_wildcard="Each subscription's queue is made at run time, and listing takes no resource.",
        )


def allow_on_mappings(function: Function, actions: Collection[str], push: Function) -> None:
    """Allow calls on the event source mappings that feed `push`, as narrowly as each call can be allowed."""
    stack = Stack.of(function)
    of_push = {"ArnEquals": {"lambda:FunctionArn": push.resource.function_arn}}
    existing = f"arn:{stack.partition}:lambda:{stack.region}:{stack.account}:event-source-mapping:*"
    for action in actions:
        function.allow(
            [f"lambda:{action}"],
            "*" if action in ("CreateEventSourceMapping", "ListEventSourceMappings") else existing,
            when=None if action == "ListEventSourceMappings" else of_push,
            why_wildcard="Lambda chooses a mapping's id. All but listing is limited to the push function.",
        )


def _named(service: str, actions: str) -> set[str]:
    return {f"{service}:{action}" for action in actions.split()}
