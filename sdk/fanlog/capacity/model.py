"""Concurrency, capacity units, hot keys, quotas, options and cost for a load."""

from collections.abc import Iterator
from math import ceil
from typing import NamedTuple

from msgspec import Struct

from fanlog.capacity import flows, sleeping
from fanlog.capacity.flows import HEADROOM, PARTITION_READS, PARTITION_WRITES, Load
from fanlog.capacity.sleeping import IDLE_QUEUE_MONTH, MONTH
from fanlog.capacity.steps import step
from fanlog.capacity.usage import STORED_BYTE_MONTH, Usage, costs, lambda_seconds, sns_cost, total
from fanlog_service import topology
from fanlog_service.clock import DAY
from fanlog_service.jobs.store import DUE_SHARDS
from fanlog_service.queues import attempts, counters
from fanlog_service.receipts.stores import inbound, lookups, quality, report
from fanlog_service.settings import Settings
from fanlog_service.sms import outbox
from fanlog_service.sms.routing import BREAKER_SECONDS
from fanlog_service.subscriptions.mapping_plan import REQUESTS_PER_INVOCATION
from fanlog_service.suppressions import store as suppressions

ACK_TARGET_MS = 250
# Its idle polling, and about $0.07 for the job that watches its traffic.
MAPPING_MONTH = IDLE_QUEUE_MONTH + 0.07
# A body is kept for the default seven days and three of grace, and other items about as long.
STORED_DAYS = 10
NEW_TABLE_UNITS = {"reads": 12_000, "writes": 4_000}
TABLE_QUOTA = 40_000
# What the largest `maxConcurrency` allows.
MAX_INVOCATIONS = 10_000 // REQUESTS_PER_INVOCATION
# Both are assumed.
REPLIES_PER_OUTBOUND = 0.05
TRANSACTION_SECONDS = 0.015

_DEFAULTS = Settings({})


class Limit(Struct, frozen=True):
    name: str
    needed: float
    ceiling: float
    unit: str

    @property
    def share(self) -> float:
        return self.needed / self.ceiling


class Capacity(Struct, frozen=True, rename="camel"):
    """Sizes are for the burst of receipts; costs are for the steady load, in dollars a month."""

    batches: dict[str, float]
    concurrency: dict[str, int]
    tables: dict[str, dict[str, int]]
    hot_keys: list[Limit]
    quotas_to_raise: list[Limit]
    stack_options: dict[str, object]
    topic_partitions: int
    max_concurrency: int
    ack_budget_ms: dict[str, float]
    cold_start_ms: float
    monthly_cost: dict[str, float]
    receipts_monthly_cost: float
    sns_monthly_cost: float
    idle_subscriptions_monthly_cost: dict[str, float]
    """The parts of `monthly_cost["idle_subscriptions"]`."""


class _Traffic(NamedTuple):
    load: Load
    fanout: flows.FanOut
    sequencing: flows.Sequencing
    peak: dict[str, Usage]
    """Each function's usage in a second."""


def plan(load: Load) -> Capacity:
    fanout = flows.fanning_out(load)
    sequencing = flows.sequencing(load, fanout)
    messaging = {
        "publish": flows.publishing(load),
        "fanout": fanout.usage,
        "sequence": sequencing.usage,
        "push": flows.pushing(load, fanout),
    }
    traffic = _Traffic(load, fanout, sequencing, messaging | flows.receiving(load, load.peak_receipts))
    concurrency = {name: ceil(usage["seconds"] / HEADROOM) for name, usage in traffic.peak.items()}
    tables = _tables(traffic)
    receipts = total(flows.receiving(load, load.receipts).values())
    subscriptions = load.topics * load.subscriptions_per_topic
    idle = sleeping.monthly(load.idle_subscriptions, load.idle_subscriptions * load.idle_messages)
    # The audit covers all the subscriptions at one fixed pace.
    audit = sleeping.auditing(subscriptions + load.idle_subscriptions) - idle["audit"]
    return Capacity(
        batches={"fanout": fanout.messages, "push": flows.push_batch(load, fanout)},
        concurrency=concurrency,
        tables=tables,
        hot_keys=sorted(_hot_keys(traffic), key=lambda key: -key.share),
        quotas_to_raise=[quota for quota in _quotas(traffic, concurrency, tables) if quota.share > 1],
        stack_options=_stack_options(load, concurrency, tables),
        topic_partitions=sequencing.partitions,
        max_concurrency=REQUESTS_PER_INVOCATION * max(2, ceil(concurrency["push"] / max(1, subscriptions))),
        ack_budget_ms=_ack_budget(),
        cold_start_ms=1000 * lambda_seconds(step("ingest")["cold_cpu_seconds"], topology.INGEST.memory_mb),
        monthly_cost={
            **_monthly(total([*messaging.values(), receipts])),
            "idle": sleeping.standing() + audit + load.mappings * MAPPING_MONTH,
            "idle_subscriptions": sum(idle.values()),
        },
        idle_subscriptions_monthly_cost=idle,
        receipts_monthly_cost=sum(_monthly(receipts).values()),
        sns_monthly_cost=sns_cost(load.calls, load.deliveries) * MONTH,
    )


def _tables(traffic: _Traffic) -> dict[str, dict[str, int]]:
    usage = total(traffic.peak.values())
    units = {
        table.name: {
            "reads": ceil(usage[f"read_units:{table.name}"] / HEADROOM),
            "writes": ceil(usage[f"write_units:{table.name}"] / HEADROOM),
        }
        for table in topology.TABLES
    }
    if traffic.fanout.shards > flows.FEWEST_SHARDS:
        units["messages"]["writes"] = traffic.fanout.shards * PARTITION_WRITES
    return {name: table for name, table in units.items() if any(table.values())}


def _hot_keys(traffic: _Traffic) -> Iterator[Limit]:
    """Every key that more than one call shares. The worst case for receipts is that one route has all."""
    load, fanout, sequencing, peak = traffic
    topics, subscriptions = load.topics, load.topics * max(1, load.subscriptions_per_topic)
    batches = peak["push"]["invocations"] / subscriptions
    refreshes = peak["publish"]["seconds"] / HEADROOM / _DEFAULTS.cache_seconds
    topic_reads = fanout.visits + refreshes + peak["sequence"]["seconds"] / _DEFAULTS.cache_seconds
    log_writes = peak["sequence"]["write_units:log"] / topics / sequencing.partitions
    attempt_writes = peak["push"]["write_units:deliveries"] / subscriptions - batches
    # Each busy environment reads its route once a second.
    route_reads = sum(peak[name]["seconds"] for name in ("fold", "notify", "control")) / HEADROOM
    deadline_writes = (load.receipts + load.peak_receipts) / flows.RECEIPTS_PER_OUTBOUND
    quality_writes = peak["fold"]["invocations"] + 2 * peak["notify"]["invocations"]
    receipt_writes = _DEFAULTS.receipt_shards * PARTITION_WRITES

    yield Limit("A Messages stream shard", fanout.records_per_shard, fanout.records_ceiling, "records/s")
    yield Limit("A partition's one writer", sequencing.appends, sequencing.appends_ceiling, "appends/s")
    yield Limit("A partition's head and segments", log_writes, PARTITION_WRITES, "write units/s")
    yield Limit("A topic's item", topic_reads, PARTITION_READS, "reads/s")
    yield Limit("A subscription's item", batches, PARTITION_READS, "reads/s")
    yield Limit("An access key's item", refreshes, PARTITION_READS, "reads/s")
    yield Limit(
        "A subscription's attempts", attempt_writes, attempts.SHARDS * PARTITION_WRITES, "write units/s"
    )
    yield Limit("A subscription's counters", batches, counters.SHARDS * PARTITION_WRITES, "writes/s")
    yield Limit(
        "A subscription's mapping", peak["push"]["seconds"] / subscriptions, MAX_INVOCATIONS, "at once"
    )
    yield Limit("The stack's mappings", load.mappings, topology.MAX_MAPPINGS, "in all")
    yield Limit("A route's item", route_reads, PARTITION_READS, "reads/s")
    yield Limit("A route's quality", quality_writes, quality.MAX_SHARDS * PARTITION_WRITES, "writes/s")
    yield Limit("The deadline index", deadline_writes, receipt_writes, "writes/s")
    yield Limit("A route's quarantine, at worst", load.peak_receipts, receipt_writes, "writes/s")
    yield from _outbound_keys(load, peak["notify"])


def _outbound_keys(load: Load, notify: Usage) -> Iterator[Limit]:
    """At worst one route, or one account, has all. A write in a transaction counts twice."""
    texts, replies = min(load.texts, load.outbounds), load.outbounds * REPLIES_PER_OUTBOUND
    changes = load.outbounds + load.peak_receipts / flows.RECEIPTS_PER_OUTBOUND
    countings = max(notify["invocations"], changes / report.PER_TRANSACTION)
    senders = outbox.MAX_OUTBOXES if texts else 0

    def writes(name: str, needed: float, shards: int) -> Limit:
        return Limit(name, needed, shards * PARTITION_WRITES, "write units/s")

    yield writes("A route's outbounds by time", 2 * load.outbounds, lookups.MAX_ROUTE_SHARDS)
    yield writes("A recipient's outbounds, at worst", 2 * texts, lookups.MAX_NAME_SHARDS)
    yield Limit(
        "A route's report", countings, _DEFAULTS.receipt_shards / TRANSACTION_SECONDS, "transactions/s"
    )
    yield Limit("An account's suppressions", load.outbounds, suppressions.SHARDS * PARTITION_READS, "reads/s")
    yield writes("An account's inbound texts", replies, inbound.MAX_SHARDS)
    # The job that publishes one enters the index and leaves it.
    yield writes("The index of jobs", 2 * replies, DUE_SHARDS)
    # An entry is added in a transaction, and deleted.
    yield writes("A route's outboxes", 3 * texts, outbox.MAX_OUTBOXES)
    yield Limit("A route's workers", texts, outbox.MAX_OUTBOXES * outbox.TEXTS_PER_SECOND, "texts/s")
    yield writes("A route's pace", 2 * texts, 1)
    yield Limit("A route's breaker", senders / BREAKER_SECONDS, PARTITION_READS, "reads/s")


def _quotas(
    traffic: _Traffic, concurrency: dict[str, int], tables: dict[str, dict[str, int]]
) -> Iterator[Limit]:
    usage = total(traffic.peak.values())
    yield Limit("API Gateway", usage["gateway_requests"] / HEADROOM, 10_000, "requests/s")
    # Lambda also caps requests a second at ten times this quota.
    needed = max(sum(concurrency.values()), usage["invocations"] / 10 / HEADROOM)
    yield Limit("Lambda", needed, 1_000, "concurrent executions")
    yield Limit("SQS FIFO, high throughput", usage["fifo_requests"], 70_000, "requests/s")
    for name, table in tables.items():
        for kind, units in table.items():
            yield Limit(f"DynamoDB, {name} table", units, TABLE_QUOTA, f"{kind[:-1]} units/s")


def _stack_options(
    load: Load, concurrency: dict[str, int], tables: dict[str, dict[str, int]]
) -> dict[str, object]:
    warm = {
        name: {kind: units for kind, units in table.items() if units > NEW_TABLE_UNITS[kind]}
        for name, table in tables.items()
    }
    serving = {name: concurrency[name] for name in ("publish", "ingest") if concurrency[name] > 10}
    options: dict[str, object] = {
        "warmThroughput": {name: units for name, units in warm.items() if units},
        "maxMappings": min(load.mappings, topology.MAX_MAPPINGS)
        * (load.mappings > topology.DEFAULT_MAX_MAPPINGS),
        "reservedConcurrency": serving,
        "provisionedConcurrency": {name: count for name, count in serving.items() if name == "ingest"},
    }
    return {name: value for name, value in options.items() if value}


def _ack_budget() -> dict[str, float]:
    return {
        "API Gateway and Lambda, assumed p99": 60,
        "verifying and parsing, measured": 1000 * step("ingest")["working_seconds"],
        "refreshing the route, assumed p99": 20,
        "the write, assumed p99": 30,
    }


def _monthly(per_second: Usage) -> dict[str, float]:
    billed = {meter: dollars * MONTH for meter, dollars in costs(per_second).items()}
    return {**billed, "storage": per_second["stored_bytes"] * STORED_DAYS * DAY * STORED_BYTE_MONTH}
