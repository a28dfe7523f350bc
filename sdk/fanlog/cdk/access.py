"""What each function may do and is told, beyond what its triggers need.

`make infra` holds this against the calls that the integration tests record, in both directions.
"""

from collections.abc import Mapping
from typing import NamedTuple

from fanlog_service.topology import (
    CONTROL_TABLE,
    DEAD_FIFO_QUEUE,
    DEAD_QUEUE,
    DELIVERIES_TABLE,
    JOBS_TABLE,
    LOG_TABLE,
    MESSAGES_TABLE,
    OUTBOUND_TABLE,
    RECEIPTS_TABLE,
    SEQUENCE_QUEUE,
    QueueSpec,
    TableSpec,
)

QUERY_INDEX = "QueryIndex"


class Access(NamedTuple):
    """Actions are IAM's names, separated by spaces. Access to a thing brings the settings that name it."""

    tables: Mapping[TableSpec, str] = {}
    """A transaction needs the action of each of its parts. `QueryIndex` is `Query` on the table's index."""
    queues: Mapping[QueueSpec, str] = {}
    key: str = ""
    subscription_queues: str = ""
    """On the queues that `provision` makes."""
    mappings: str = ""
    """On the mappings from those queues to `push`."""
    wakes: bool = False
    """Invoking `push`, and setting timers."""
    subscribers_queues: bool = False
    """Sending to queues outside the stack, for the `sqs` protocol."""
    settings: tuple[str, ...] = ()


_ENDPOINT_RULES = ("FANLOG_ALLOW_HTTP", "FANLOG_EXTRA_RANGES")
_DEAD_LETTER_DAYS = "FANLOG_DEAD_LETTER_DAYS"
_PUBLIC_URL = "FANLOG_PUBLIC_URL"
_QUEUE_PREFIX = "FANLOG_QUEUE_PREFIX"
_QUEUE_ARN_BASE = "FANLOG_QUEUE_ARN_BASE"

ACCESS = {
    "control": Access(
        tables={
            CONTROL_TABLE: "GetItem BatchGetItem Query PutItem UpdateItem DeleteItem ConditionCheckItem",
            MESSAGES_TABLE: "BatchGetItem",
            LOG_TABLE: "GetItem BatchGetItem Query PutItem UpdateItem",
            DELIVERIES_TABLE: "GetItem BatchGetItem Query QueryIndex PutItem UpdateItem DeleteItem "
            "BatchWriteItem",
            JOBS_TABLE: "GetItem PutItem",
            OUTBOUND_TABLE: "GetItem BatchGetItem Query QueryIndex PutItem UpdateItem DeleteItem",
        },
        key="Encrypt Decrypt",
        subscription_queues="SendMessage DeleteMessage GetQueueAttributes",
        wakes=True,
        settings=(_PUBLIC_URL, _QUEUE_ARN_BASE, *_ENDPOINT_RULES),
    ),
    "publish": Access(
        tables={
            CONTROL_TABLE: "GetItem",
            MESSAGES_TABLE: "PutItem",
            LOG_TABLE: "BatchGetItem PutItem UpdateItem",
        },
        key="Decrypt",
    ),
    "sns": Access(
        tables={
            CONTROL_TABLE: "GetItem BatchGetItem Query PutItem UpdateItem DeleteItem ConditionCheckItem",
            MESSAGES_TABLE: "PutItem",
            LOG_TABLE: "BatchGetItem PutItem UpdateItem",
            DELIVERIES_TABLE: "GetItem Query PutItem DeleteItem",
            JOBS_TABLE: "PutItem",
        },
        key="Encrypt Decrypt",
        wakes=True,
        settings=(_QUEUE_ARN_BASE, _QUEUE_PREFIX, *_ENDPOINT_RULES),
    ),
    "consume": Access(
        tables={
            CONTROL_TABLE: "GetItem Query",
            MESSAGES_TABLE: "BatchGetItem",
            LOG_TABLE: "GetItem BatchGetItem Query PutItem UpdateItem DeleteItem",
            DELIVERIES_TABLE: "UpdateItem BatchWriteItem",
            JOBS_TABLE: "PutItem",
        },
        key="Decrypt",
        settings=(_DEAD_LETTER_DAYS,),
    ),
    "console": Access(),
    "provision": Access(
        tables={
            CONTROL_TABLE: "GetItem BatchGetItem Query Scan PutItem UpdateItem DeleteItem",
            DELIVERIES_TABLE: "GetItem Query PutItem UpdateItem",
            JOBS_TABLE: "PutItem",
        },
        subscription_queues="ListQueues CreateQueue GetQueueAttributes SetQueueAttributes DeleteQueue "
        "SendMessage",
        mappings="ListEventSourceMappings CreateEventSourceMapping UpdateEventSourceMapping "
        "DeleteEventSourceMapping",
        wakes=True,
        settings=(_QUEUE_ARN_BASE, DEAD_QUEUE.setting, DEAD_FIFO_QUEUE.setting),
    ),
    "fanout": Access(
        tables={
            CONTROL_TABLE: "GetItem BatchGetItem Query",
            MESSAGES_TABLE: "BatchGetItem",
            LOG_TABLE: "BatchGetItem Query PutItem BatchWriteItem",
            DELIVERIES_TABLE: "BatchGetItem UpdateItem BatchWriteItem",
            JOBS_TABLE: "PutItem",
        },
        queues={SEQUENCE_QUEUE: "SendMessage"},
        key="Decrypt",
        subscription_queues="SendMessage GetQueueAttributes",
        wakes=True,
        settings=(_DEAD_LETTER_DAYS,),
    ),
    "sequence": Access(
        tables={CONTROL_TABLE: "GetItem", LOG_TABLE: "BatchGetItem PutItem", JOBS_TABLE: "PutItem"},
    ),
    "push": Access(
        tables={
            CONTROL_TABLE: "GetItem PutItem UpdateItem",
            DELIVERIES_TABLE: "GetItem BatchGetItem PutItem UpdateItem DeleteItem BatchWriteItem",
            JOBS_TABLE: "PutItem",
            OUTBOUND_TABLE: "GetItem BatchGetItem Query PutItem UpdateItem DeleteItem BatchWriteItem",
        },
        key="Decrypt",
        subscription_queues="ReceiveMessage ChangeMessageVisibility DeleteMessage GetQueueAttributes",
        wakes=True,
        subscribers_queues=True,
        settings=("FANLOG_MAX_MAPPINGS", _PUBLIC_URL, _DEAD_LETTER_DAYS, *_ENDPOINT_RULES),
    ),
    "deadletter": Access(
        tables={
            CONTROL_TABLE: "GetItem",
            DELIVERIES_TABLE: "BatchGetItem UpdateItem BatchWriteItem",
            JOBS_TABLE: "PutItem",
        },
        wakes=True,
        settings=(_DEAD_LETTER_DAYS,),
    ),
    "jobs": Access(
        tables={
            CONTROL_TABLE: "GetItem BatchGetItem Query PutItem UpdateItem DeleteItem",
            MESSAGES_TABLE: "BatchGetItem PutItem UpdateItem BatchWriteItem",
            LOG_TABLE: "BatchGetItem Query PutItem BatchWriteItem",
            DELIVERIES_TABLE: "GetItem BatchGetItem Query QueryIndex PutItem UpdateItem DeleteItem "
            "BatchWriteItem",
            JOBS_TABLE: "GetItem QueryIndex PutItem",
            OUTBOUND_TABLE: "GetItem BatchGetItem Query QueryIndex Scan PutItem UpdateItem DeleteItem "
            "BatchWriteItem ConditionCheckItem",
        },
        queues={SEQUENCE_QUEUE: "SendMessage"},
        key="Decrypt",
        wakes=True,
        subscription_queues="SendMessage ReceiveMessage DeleteMessage GetQueueAttributes",
        settings=(_DEAD_LETTER_DAYS,),
    ),
    "ingest": Access(
        tables={CONTROL_TABLE: "GetItem", RECEIPTS_TABLE: "PutItem BatchWriteItem"},
        key="Decrypt",
        settings=(_PUBLIC_URL,),
    ),
    "fold": Access(
        tables={
            CONTROL_TABLE: "GetItem",
            JOBS_TABLE: "PutItem",
            OUTBOUND_TABLE: "GetItem BatchGetItem Query PutItem UpdateItem DeleteItem BatchWriteItem",
        },
    ),
    "notify": Access(
        tables={
            CONTROL_TABLE: "GetItem",
            MESSAGES_TABLE: "PutItem",
            LOG_TABLE: "BatchGetItem PutItem",
            JOBS_TABLE: "PutItem",
            OUTBOUND_TABLE: "BatchGetItem UpdateItem",
        },
        wakes=True,
    ),
    "sweep": Access(
        tables={
            JOBS_TABLE: "GetItem QueryIndex PutItem",
            OUTBOUND_TABLE: "GetItem Query QueryIndex Scan PutItem DeleteItem",
        },
    ),
}
