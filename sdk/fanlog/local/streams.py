"""A function's mapping to a table's stream."""

import json
import threading
from base64 import b64encode
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from itertools import takewhile
from typing import Any
from zlib import crc32

from botocore.exceptions import BotoCoreError, ClientError

from fanlog.local.patterns import matches
from fanlog.local.polling import NEVER, Alarms, Context, Record, Work, first_batch, run_batch
from fanlog_service.clock import DAY
from fanlog_service.topology import STREAM_RETRIES, FunctionSpec, StreamTrigger

PAGE_SIZE = 1000
RETRY_SECONDS = (0, 0.25, 0.5, 1, 2, 4, 8, 15, 30, 60)


class Parked(Exception):
    """A poller gave up on some records, and has moved on."""


@dataclass
class _Lane:
    """The records of some of the items, in order. One batch of them runs at a time."""

    records: list[Record] = field(default_factory=list)
    busy: bool = False
    failures: int = 0
    retry_at: float = 0.0
    retrying: int = 0
    """How many of the leading records are left of a batch that failed. Later ones do not join them."""

    @property
    def due(self) -> float:
        return self.retry_at if self.records and not self.busy else NEVER


class StreamPoller:
    def __init__(self, function: FunctionSpec, trigger: StreamTrigger, context: Context) -> None:
        self.function = function
        self.table_name = context.resources.table_name(trigger.table)
        self.name = f"{trigger.table.name}:{function.name}"
        self.alarms = Alarms(context)
        self.parked: list[Record] = []
        """Records given up on, after all their retries or the stream's 24 hours."""
        self.on_progress: Callable[[], None] = lambda: None
        """Called when `checkpoint` may have moved."""
        self._trigger = trigger
        self._context = context
        self._lanes = [_Lane() for _ in range(trigger.parallelization)]
        self._reading = False
        self._one_reader = threading.Lock()
        self._arn = ""
        self._last_read = ""
        # For each record in the lanes, in the stream's order, the sequence number of the one before it.
        self._preceding: dict[str, str] = {}
        self._iterator: str | None = None

    def due(self) -> float:
        return min(NEVER if self._reading else self.alarms.next, *(lane.due for lane in self._lanes))

    def claim(self) -> Work:
        lane = min(self._lanes, key=lambda lane: lane.due)
        if lane.due <= self._context.clock.now():
            lane.busy = True
            return partial(self._deliver, lane)
        self._reading = True
        self.alarms.clear_due()
        return self.read

    @property
    def checkpoint(self) -> str:
        """The sequence number up to which every record is handled or parked. Empty at the stream's start."""
        with self._context.changed:
            return next(iter(self._preceding.values()), self._last_read)

    def resume_after(self, checkpoint: str) -> None:
        self._last_read = checkpoint

    def behind_checkpoint(self) -> list[Record]:
        """The unhandled records that reading from the checkpoint would not bring again."""
        with self._context.changed:
            return self.parked + [each for each in self.backlog() if _number(each) not in self._preceding]

    def backlog(self) -> list[Record]:
        """The records that were read and have not yet succeeded."""
        with self._context.changed:
            return [record for lane in self._lanes for record in lane.records]

    def add(self, records: list[Record]) -> None:
        with self._context.changed:
            for record in records:
                item = json.dumps(record["dynamodb"]["Keys"], sort_keys=True).encode()
                self._lanes[crc32(item) % len(self._lanes)].records.append(record)

    def read(self) -> None:
        """Read to the end of the stream."""
        try:
            with self._one_reader:
                while self._read_page():
                    pass
            self.on_progress()
        except (BotoCoreError, ClientError):
            self._iterator = None
            self.alarms.ring_in(1)
            raise
        finally:
            with self._context.changed:
                self._reading = False
                self._context.changed.notify_all()

    def _read_page(self) -> bool:
        streams = self._context.client("dynamodbstreams")
        try:
            page = streams.get_records(ShardIterator=self._iterator or self._seek(), Limit=PAGE_SIZE)
        except streams.exceptions.ExpiredIteratorException:
            self._iterator = None
            return True
        except streams.exceptions.TrimmedDataAccessException:
            self._iterator, self._last_read = None, ""
            return True
        self._iterator = page["NextShardIterator"]
        records = [{**_as_json(record), "eventSourceARN": self._arn} for record in page["Records"]]
        with self._context.changed:
            for record in records:
                if matches(self._trigger.pattern, record):
                    self._preceding.setdefault(_number(record), self._last_read)
                    self.add([record])
                self._last_read = _number(record)
        # A page is also cut short at 1 MB, so only an empty one is the end.
        return bool(records)

    def _seek(self) -> str:
        table = self._context.client("dynamodb").describe_table(TableName=self.table_name)["Table"]
        self._arn = table["LatestStreamArn"]
        streams = self._context.client("dynamodbstreams")
        shard = streams.describe_stream(StreamArn=self._arn)["StreamDescription"]["Shards"][-1]
        position = (
            {"ShardIteratorType": "AFTER_SEQUENCE_NUMBER", "SequenceNumber": self._last_read}
            if self._last_read
            else {"ShardIteratorType": "TRIM_HORIZON"}
        )
        reply = streams.get_shard_iterator(StreamArn=self._arn, ShardId=shard["ShardId"], **position)
        return str(reply["ShardIterator"])

    def _deliver(self, lane: _Lane) -> None:
        context = self._context
        size = lane.retrying or self._trigger.batch_size
        batch = first_batch(lane.records[:size], size)
        oldest = context.clock.now() - DAY
        done = 0
        try:
            if expired := list(takewhile(lambda record: _created_at(record) < oldest, batch)):
                batch = expired
                self._park(batch, "a day unhandled")
                done = len(batch)
            else:
                ids = list(map(_number, batch))
                failed = run_batch(context.functions, self.function, batch, ids)
                # Everything from the first failure on is repeated.
                done = min(map(ids.index, failed), default=len(ids))
                # A stack that is stopping fails every invocation, and the next start tries again.
                stopping = self.function.name in context.functions.stopped
                if not done and lane.failures >= STREAM_RETRIES and not stopping:
                    self._park(batch, f"{STREAM_RETRIES} retries")
                    done = len(batch)
        finally:
            self._advance(lane, done, len(batch) - done)
        self.on_progress()

    def _park(self, records: list[Record], after: str) -> None:
        with self._context.changed:
            self.parked += records
        report = Parked(f"{len(records)} stream records were parked after {after}")
        self._context.functions.observer.failed(self.function.name, report)

    def _advance(self, lane: _Lane, done: int, left: int) -> None:
        context = self._context
        with context.changed:
            for record in lane.records[:done]:
                self._preceding.pop(_number(record), None)
            del lane.records[:done]
            lane.failures = 0 if done else lane.failures
            if left:
                lane.retry_at = (
                    context.clock.now() + RETRY_SECONDS[min(lane.failures, len(RETRY_SECONDS) - 1)]
                )
                lane.failures += 1
            lane.retrying = left
            lane.busy = False
            context.changed.notify_all()


def _number(record: Record) -> str:
    return str(record["dynamodb"]["SequenceNumber"])


def _created_at(record: Record) -> float:
    return float(record["dynamodb"]["ApproximateCreationDateTime"])


def _as_json(value: Any) -> Any:
    """What botocore parsed, as it is in an event."""
    if isinstance(value, dict):
        return {name: _as_json(each) for name, each in value.items()}
    if isinstance(value, list):
        return [_as_json(each) for each in value]
    if isinstance(value, bytes):
        return b64encode(value).decode()
    if isinstance(value, datetime):
        return int(value.timestamp())
    return value
