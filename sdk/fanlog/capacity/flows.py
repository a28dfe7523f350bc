"""From a load to how often each function runs, and on how large a batch."""

from math import ceil
from typing import NamedTuple, cast

from fanlog.capacity.sleeping import waking
from fanlog.capacity.steps import SUBSCRIPTIONS, step
from fanlog.capacity.usage import Usage, times, total
from fanlog_service import topology
from fanlog_service.delivery.schedule import SUSTAINED_DELIVERIES, WINDOW_SECONDS
from fanlog_service.subscriptions.mapping_plan import BUSY_BATCH, MIN_INVOCATIONS, QUIET_BATCH
from fanlog_service.topics.model import MAX_PARTITIONS
from fanlog_service.topology import StreamTrigger

# Whatever can be sized is sized to run at no more than this share of its ceiling.
HEADROOM = 0.7
PARTITION_WRITES = 1_000
PARTITION_READS = 3_000
FEWEST_SHARDS = 4
STREAM_POLL_SECONDS = 0.25
# Assumed: the receive and the delete around each invocation that a queue starts.
QUEUE_POLL_SECONDS = 0.02
# Below this a subscription does not turn busy: two environments, each seeing 500 deliveries in 10 s.
BUSY_PER_SECOND = 100
RECEIPTS_PER_OUTBOUND = 2

_FANOUT, _FOLD = (cast("StreamTrigger", spec.triggers[0]) for spec in (topology.FANOUT, topology.FOLD))
FANOUT_BATCH = _FANOUT.batch_size
RECEIPTS_BATCH, FOLD_LANES = _FOLD.batch_size, _FOLD.parallelization
SEQUENCE_BATCH = 10


class Load(NamedTuple):
    """Rates are per second. Messages are 700 bytes, and spread evenly over the topics."""

    publishes: float = 150_000
    deliveries: float = 600_000
    receipts: float = 25_000
    receipt_burst: float = 100_000
    topics: int = 10
    batch: int = 1
    """Messages in a publish call."""
    idle_subscriptions: int = 0
    """Further subscriptions, two to a topic, whose own few messages are no part of the rates above."""
    idle_messages: float = 500
    """How many each of those gets in a month."""
    texts: float = 100
    """Of the outbounds, how many the busiest route sends for `POST /v1/sms`."""

    @property
    def calls(self) -> float:
        return self.publishes / self.batch

    @property
    def subscriptions_per_topic(self) -> int:
        return ceil(self.deliveries / self.publishes)

    @property
    def subscription_rate(self) -> float:
        return self.deliveries / self.topics / max(1, self.subscriptions_per_topic)

    @property
    def mappings(self) -> int:
        """How many subscriptions have the traffic for one."""
        active = self.subscription_rate >= SUSTAINED_DELIVERIES / WINDOW_SECONDS
        return self.topics * self.subscriptions_per_topic if active else 0

    @property
    def outbounds(self) -> float:
        return self.receipts / RECEIPTS_PER_OUTBOUND

    @property
    def peak_receipts(self) -> float:
        return max(self.receipts, self.receipt_burst)


class FanOut(NamedTuple):
    shards: int
    records_per_shard: float
    records_ceiling: float
    """What one shard's invocations, which run one at a time, can take each second."""
    visits: float
    """How many invocations a second hold a given topic."""
    messages: float
    """Of one topic, in such an invocation."""
    usage: Usage


class Sequencing(NamedTuple):
    partitions: int
    appends: float
    """A second, in one partition."""
    appends_ceiling: float
    usage: Usage


def publishing(load: Load) -> Usage:
    return times(step("publish", load.batch), load.calls)


def fanning_out(load: Load) -> FanOut:
    """A table has about one stream shard for each partition, so warming the table adds shards."""
    shards = shards_for(publishing(load)["write_units:messages"])
    ceiling = FANOUT_BATCH / _fanout_invocation(load, FANOUT_BATCH)["seconds"]
    shards = max(shards, ceil(load.calls / ceiling / HEADROOM))
    rate = load.calls / shards
    records = max(1, rate * STREAM_POLL_SECONDS)
    # An invocation that outlasts a poll finds more waiting for the next.
    while records < FANOUT_BATCH and _fanout_invocation(load, records)["seconds"] > records / rate:
        records += 1
    topics, invocations = _distinct(records, load.topics), load.calls / records
    usage = times(_fanout_invocation(load, records), invocations)
    return FanOut(
        shards, rate, ceiling, invocations * topics / load.topics, records * load.batch / topics, usage
    )


def sequencing(load: Load, fanout: FanOut) -> Sequencing:
    """With the fewest partitions that leave headroom."""
    for partitions in range(1, MAX_PARTITIONS + 1):
        per_visit = _distinct(fanout.messages / load.batch, partitions)
        appends, entries = fanout.visits * per_visit / partitions, fanout.messages / per_visit
        cycle = step("sequence", SEQUENCE_BATCH * entries)["seconds"] + QUEUE_POLL_SECONDS
        if appends * cycle <= HEADROOM * SEQUENCE_BATCH:
            break
    batch = min(SEQUENCE_BATCH, max(1, appends * cycle))
    invocations = times(step("sequence", batch * entries), load.topics * partitions * appends / batch)
    further_sends = {"fifo_requests": load.topics * fanout.visits * (ceil(per_visit / 10) - 1)}
    return Sequencing(partitions, appends, SEQUENCE_BATCH / cycle, total([invocations, further_sends]))


def push_batch(load: Load, fanout: FanOut) -> float:
    if load.subscription_rate < BUSY_PER_SECOND:
        return min(QUIET_BATCH, fanout.messages)
    return min(BUSY_BATCH, load.subscription_rate / MIN_INVOCATIONS)


def pushing(load: Load, fanout: FanOut) -> Usage:
    if not load.mappings:
        return waking(load.deliveries)
    batch = push_batch(load, fanout)
    return times(step("push", batch), load.deliveries / batch)


def receiving(load: Load, rate: float) -> dict[str, Usage]:
    """By function, at `rate` receipts a second. A burst is a carrier's backlog, so it registers nothing.

    Callbacks are publishes, and are not counted here.
    """
    registered, concluded = load.outbounds, rate / RECEIPTS_PER_OUTBOUND
    ingest, register = times(step("ingest"), rate), times(step("register"), registered)
    fold = _following("fold", rate, FOLD_LANES * shards_for(ingest["write_units:receipts"]))
    shards = shards_for(total([register, fold])["write_units:outbound"])
    return {
        "ingest": ingest,
        "fold": total([fold, _following("release", registered, shards)]),
        "notify": _following("notify", registered + concluded, shards),
        "control": register,
    }


def shards_for(write_units: float) -> int:
    return max(FEWEST_SHARDS, ceil(write_units / PARTITION_WRITES / HEADROOM))


def _following(name: str, rate: float, lanes: int) -> Usage:
    """A step that follows a stream, where each poll of each lane brings what has gathered there."""
    batch = min(RECEIPTS_BATCH, max(1, rate * STREAM_POLL_SECONDS / lanes))
    return times(step(name, batch), rate / batch)


def _distinct(draws: float, choices: int) -> float:
    """How many different choices some random draws are expected to hit."""
    return float(choices * (1 - (1 - 1 / choices) ** draws))


def _fanout_invocation(load: Load, records: float) -> Usage:
    """Its topics are served side by side, so their work adds up and their waits do not."""
    topics = _distinct(records, load.topics)
    visit = step("fanout", records * load.batch / topics)
    width = load.deliveries / load.publishes / SUBSCRIPTIONS
    work = topics * visit["working_seconds"] * max(1, width)
    seconds = work + visit["seconds"] - visit["working_seconds"]
    return {
        **times(visit, topics),
        "queue_requests": topics * visit["queue_requests"] * width,
        "invocations": 1,
        "log_bytes": visit["log_bytes"],
        "seconds": seconds,
        "gb_seconds": seconds * topology.FANOUT.memory_mb / 1024,
    }
