"""Tables, queues, functions, routes and triggers, declared once for the CDK stack and the local runtime."""

from typing import Any, Literal, NamedTuple

# Every table has the same string keys and TTL attribute. docs/storage.md says what the items hold.
PARTITION_KEY = "pk"
SORT_KEY = "sk"
TTL_ATTRIBUTE = "ttl"

# A table has at most one global index: sparse, and projecting keys only.
INDEX_NAME = "lookup"
INDEX_PARTITION_KEY = "ipk"
INDEX_SORT_KEY = "isk"

# A queue that has this tag set to "true" may be sent to by `push`.
SUBSCRIBER_TAG = "fanlog-subscriber"

QUEUE_RETENTION_SECONDS = 14 * 24 * 3600
SCHEDULE_SECONDS = 60
# A record that keeps failing holds up its whole shard, so it is parked long before it is too old.
STREAM_RETRIES = 30
# Each costs about $0.30 a month, and takes at least two of Lambda's concurrency when its endpoint hangs.
DEFAULT_MAX_MAPPINGS = 200
# AWS states no limit, and nobody is known to have run more.
MAX_MAPPINGS = 10_000


class TableSpec(NamedTuple):
    name: str
    stream: Literal["KEYS_ONLY", "NEW_IMAGE"] | None = None
    indexed: bool = False

    @property
    def setting(self) -> str:
        """The environment variable that holds the table's real name."""
        return f"FANLOG_{self.name.upper()}_TABLE"


class QueueSpec(NamedTuple):
    name: str
    fifo: bool = False
    visibility_seconds: int = 180
    """AWS advises six times the reader's timeout, which leaves Lambda room to retry a throttled batch."""
    dead_letters: "QueueSpec | None" = None
    max_receives: int = 100

    @property
    def setting(self) -> str:
        """The environment variable that holds the queue's URL."""
        return f"FANLOG_{self.name.upper()}_QUEUE"


class HttpTrigger(NamedTuple):
    """API Gateway route keys. The most specific key wins, and the function routes further in code."""

    route_keys: tuple[str, ...]


class StreamTrigger(NamedTuple):
    """Starts at TRIM_HORIZON, reports partial failures, and parks what it gives up on."""

    table: TableSpec
    pattern: dict[str, Any]
    batch_size: int
    parallelization: int = 1


class QueueTrigger(NamedTuple):
    queue: QueueSpec
    batch_size: int = 10


class ScheduleTrigger(NamedTuple):
    every_seconds: int = SCHEDULE_SECONDS


class InvokeTrigger(NamedTuple):
    """Asynchronous invocations, even by the function itself. One that fails or grows old goes to a queue."""

    failures: QueueSpec
    max_age_seconds: int = 60


Trigger = HttpTrigger | StreamTrigger | QueueTrigger | ScheduleTrigger | InvokeTrigger


class FunctionSpec(NamedTuple):
    name: str
    memory_mb: int
    timeout_seconds: int
    triggers: tuple[Trigger, ...]

    @property
    def module(self) -> str:
        return f"fanlog_service.lambdas.{self.name}"


CONTROL_TABLE = TableSpec("control", stream="KEYS_ONLY")
MESSAGES_TABLE = TableSpec("messages", stream="NEW_IMAGE")
LOG_TABLE = TableSpec("log")
DELIVERIES_TABLE = TableSpec("deliveries", indexed=True)
JOBS_TABLE = TableSpec("jobs", stream="NEW_IMAGE", indexed=True)
RECEIPTS_TABLE = TableSpec("receipts", stream="NEW_IMAGE")
OUTBOUND_TABLE = TableSpec("outbound", stream="NEW_IMAGE", indexed=True)
TABLES = (
    CONTROL_TABLE,
    MESSAGES_TABLE,
    LOG_TABLE,
    DELIVERIES_TABLE,
    JOBS_TABLE,
    RECEIPTS_TABLE,
    OUTBOUND_TABLE,
)

UNSEQUENCED_QUEUE = QueueSpec("unsequenced", fifo=True)
# Less than six timeouts, on purpose. After a crash or a failed append, a partition's log stands still for
# this long, and so do its pull consumers. Coming back early costs little: an append takes milliseconds,
# and the log's head recognises one that is repeated.
SEQUENCE_QUEUE = QueueSpec("sequence", fifo=True, visibility_seconds=45, dead_letters=UNSEQUENCED_QUEUE)
# It once held only probes, and a new name would make an upgrade replace it.
TIMER_QUEUE = QueueSpec("probe", visibility_seconds=360)
# The safety net behind every subscription's queue. SQS wants it to be of the same type.
DEAD_QUEUE = QueueSpec("dead")
DEAD_FIFO_QUEUE = QueueSpec("dead_fifo", fifo=True)
QUEUES = (UNSEQUENCED_QUEUE, SEQUENCE_QUEUE, TIMER_QUEUE, DEAD_QUEUE, DEAD_FIFO_QUEUE)

_WRITES = ["INSERT", "MODIFY"]

CONTROL = FunctionSpec(
    "control",
    512,
    29,
    (
        HttpTrigger(
            (
                "$default",
                "POST /v1/topics/{topicId}/subscriptions",
                "POST /v1/topics/{topicId}/portal-sessions",
            )
        ),
    ),
)
# A greedy key, because HTTP APIs may not take the colon of `messages:batch` in a route.
PUBLISH = FunctionSpec("publish", 512, 10, (HttpTrigger(("POST /v1/topics/{topicId}/{proxy+}",)),))
# A route key may not end in a slash. The greedy one takes `/sns/`, which JavaScript's SDK posts to.
SNS = FunctionSpec("sns", 512, 29, (HttpTrigger(("ANY /sns", "ANY /sns/{proxy+}")),))
CONSUME = FunctionSpec(
    "consume",
    512,
    29,
    (
        HttpTrigger(
            (
                "GET /v1/topics/{topicId}/messages",
                "GET /v1/topics/{topicId}/messages/{messageId}",
                "GET /v1/topics/{topicId}/search",
                "POST /v1/subscriptions/{subscriptionId}/pull",
                "POST /v1/subscriptions/{subscriptionId}/ack",
                "POST /v1/subscriptions/{subscriptionId}/nack",
                "POST /v1/subscriptions/{subscriptionId}/extend",
            )
        ),
    ),
)
CONSOLE = FunctionSpec("console", 256, 10, (HttpTrigger(("GET /console", "GET /console/{proxy+}")),))
PROVISION = FunctionSpec(
    "provision",
    256,
    120,
    (
        StreamTrigger(
            CONTROL_TABLE,
            {"eventName": _WRITES, "dynamodb": {"Keys": {"pk": {"S": [{"prefix": "RECONCILE#"}]}}}},
            batch_size=10,
        ),
        ScheduleTrigger(),
    ),
)
# 250 is what a shard at its limit of 1,000 writes a second gathers between two polls.
FANOUT = FunctionSpec(
    "fanout", 1024, 60, (StreamTrigger(MESSAGES_TABLE, {"eventName": ["INSERT"]}, batch_size=250),)
)
SEQUENCE = FunctionSpec("sequence", 256, 30, (QueueTrigger(SEQUENCE_QUEUE),))
# Besides these triggers, `provision` maps each active subscription's queue to it at run time.
PUSH = FunctionSpec("push", 256, 60, (QueueTrigger(TIMER_QUEUE), InvokeTrigger(TIMER_QUEUE)))
DEADLETTER = FunctionSpec("deadletter", 256, 30, (QueueTrigger(DEAD_QUEUE), QueueTrigger(DEAD_FIFO_QUEUE)))
JOBS = FunctionSpec(
    "jobs",
    1024,
    120,
    (
        StreamTrigger(
            JOBS_TABLE,
            {"eventName": _WRITES, "dynamodb": {"NewImage": {"turn": {"S": ["ready"]}}}},
            batch_size=5,
            parallelization=10,
        ),
    ),
)
INGEST = FunctionSpec(
    "ingest", 1024, 10, (HttpTrigger(("GET /v1/receipts/{proxy+}", "POST /v1/receipts/{proxy+}")),)
)
FOLD = FunctionSpec(
    "fold",
    1024,
    300,
    (
        StreamTrigger(RECEIPTS_TABLE, {"eventName": _WRITES}, batch_size=100, parallelization=4),
        StreamTrigger(
            OUTBOUND_TABLE,
            {"eventName": _WRITES, "dynamodb": {"Keys": {"pk": {"S": [{"prefix": "CLAIM#"}]}}}},
            batch_size=100,
        ),
    ),
)
NOTIFY = FunctionSpec(
    "notify",
    512,
    60,
    (
        StreamTrigger(
            OUTBOUND_TABLE,
            {"eventName": _WRITES, "dynamodb": {"NewImage": {"announce": {"S": ["yes"]}}}},
            batch_size=100,
        ),
    ),
)
SWEEP = FunctionSpec("sweep", 256, 55, (ScheduleTrigger(),))
FUNCTIONS = (
    CONTROL,
    PUBLISH,
    SNS,
    CONSUME,
    CONSOLE,
    PROVISION,
    FANOUT,
    SEQUENCE,
    PUSH,
    DEADLETTER,
    JOBS,
    INGEST,
    FOLD,
    NOTIFY,
    SWEEP,
)
