"""A function's configuration. Each value is read when first needed, so a function is given only its own."""

from collections.abc import Mapping
from functools import cached_property

from fanlog_service.topology import DEFAULT_MAX_MAPPINGS, QueueSpec, TableSpec


class MissingSetting(RuntimeError):
    pass


class Settings:
    def __init__(self, environ: Mapping[str, str]) -> None:
        self._environ = environ

    def table_name(self, table: TableSpec) -> str:
        return self._required(table.setting)

    def queue_url(self, queue: QueueSpec) -> str:
        return self._required(queue.setting)

    @cached_property
    def region(self) -> str:
        return self._required("AWS_REGION")

    @cached_property
    def public_url(self) -> str:
        """Where callers reach the API, with no trailing slash."""
        return self._required("FANLOG_PUBLIC_URL").rstrip("/")

    @cached_property
    def key_id(self) -> str:
        """The KMS key that seals secrets."""
        return self._required("FANLOG_KEY_ID")

    @cached_property
    def push_function(self) -> str:
        """The ARN of `push`. That function has only its name, since no resource can refer to itself."""
        return self._environ.get("FANLOG_PUSH_FUNCTION") or self._required("AWS_LAMBDA_FUNCTION_NAME")

    @cached_property
    def max_mappings(self) -> int:
        return int(self._environ.get("FANLOG_MAX_MAPPINGS", DEFAULT_MAX_MAPPINGS))

    @cached_property
    def queue_prefix(self) -> str:
        """What the name of each of the stack's queues starts with: at most 30 characters.

        A subscription's queue is the prefix and then the subscription's id, which starts `sub_`.
        """
        return self._required("FANLOG_QUEUE_PREFIX")

    @cached_property
    def queue_url_base(self) -> str:
        """A queue's URL without its name, ending in a slash."""
        return self._required("FANLOG_QUEUE_URL_BASE")

    @cached_property
    def queue_arn_base(self) -> str:
        """A queue's ARN without its name, ending in a colon."""
        return self._required("FANLOG_QUEUE_ARN_BASE")

    @cached_property
    def allow_http(self) -> bool:
        return self._environ.get("FANLOG_ALLOW_HTTP") == "true"

    @cached_property
    def loopback_only(self) -> bool:
        """Deliver to loopback instead of to public addresses, as the local stack does."""
        return self._environ.get("FANLOG_LOOPBACK_ONLY") == "true"

    @cached_property
    def extra_ranges(self) -> tuple[str, ...]:
        """CIDR ranges that endpoints may be in although they are not public."""
        return tuple(filter(None, self._environ.get("FANLOG_EXTRA_RANGES", "").split(",")))

    @cached_property
    def dead_letter_days(self) -> int | None:
        return int(self._environ.get("FANLOG_DEAD_LETTER_DAYS") or 0) or None

    @cached_property
    def cache_seconds(self) -> float:
        """How long keys and topics are trusted without a read. It bounds how long a revoked key works."""
        return float(self._environ.get("FANLOG_CACHE_SECONDS", 30))

    @cached_property
    def clock_skew_seconds(self) -> float:
        """How far two functions' clocks may disagree. Zero where they share one."""
        return float(self._environ.get("FANLOG_CLOCK_SKEW_SECONDS", 1))

    @cached_property
    def receipt_shards(self) -> int:
        """How many ways deadlines, a route's quarantine and its quality are spread. Never lower it on a
        stack that holds data. Only the local stack, where each shard is a slow query, sets it."""
        return int(self._environ.get("FANLOG_RECEIPT_SHARDS", 128))

    @cached_property
    def sqs_message_limit(self) -> int:
        """How many messages a queue lets be in flight, and how far a FIFO queue looks for a group that is
        not blocked. It is SQS's own limit: only tests, whose SQS has a lower one, set it."""
        return int(self._environ.get("FANLOG_SQS_MESSAGE_LIMIT", 120_000))

    def _required(self, name: str) -> str:
        try:
            return self._environ[name]
        except KeyError:
            raise MissingSetting(f"the environment variable {name} is not set") from None
