"""The stepped stack on moto: real botocore clients, and moto's DynamoDB, DynamoDB Streams, SQS and KMS."""

import itertools
import threading
from contextlib import ExitStack, nullcontext
from functools import cache, partial
from unittest.mock import patch

from moto import mock_aws
from moto.core import DEFAULT_ACCOUNT_ID
from moto.dynamodbstreams.models import dynamodbstreams_backends
from moto.sqs.models import sqs_backends

from fanlog.local.runtime import RUNTIME
from fanlog.local.session import REGION, isolated_session
from fanlog_service.clock import as_datetime
from tests.support.stack import Stack
from tests.support.strict.botocore_client import CONFIG

# Not Lambda: moto starts Docker for an event source mapping, so the runtime answers those calls.
SERVICES = ["dynamodb", "dynamodbstreams", "kms", "sqs"]

# A session takes long to load the services' models, and holds none of moto's state.
_session = cache(isolated_session)


class MotoAws:
    """Holds `mock_aws` open until `close`. moto's state is global, so a process can have one at a time."""

    def __init__(self, clock):
        self.redriven = set()
        self._clock = clock
        self._readings = itertools.count()
        self._closed = False
        # moto loses conditional updates under threads, and a subscriber may call the API from its own.
        self._lock = threading.RLock()
        with ExitStack() as patches:
            patches.enter_context(mock_aws(config={"core": {"service_whitelist": SERVICES}}))
            # moto reads the real clock, so a test of a retry would have to sleep through its delay.
            for name, reading in {
                "moto.sqs.models.unix_time": self._now,
                "moto.sqs.models.unix_time_millis": lambda: self._now() * 1000,
                "moto.dynamodb.models.table.utcnow": lambda: as_datetime(clock.now()).replace(tzinfo=None),
            }.items():
                patches.enter_context(patch(name, reading))
            self._patches = patches.pop_all()

    def client(self, function, service, region=REGION):
        client = _session().create_client(service, region, config=CONFIG)
        client._make_api_call = partial(self._call, client._make_api_call)
        return client

    def invoking(self, function, event):
        return nullcontext()

    def close(self):
        with self._lock:
            self._closed = True
            self._patches.close()

    def _now(self):
        # moto shows a message only after its time, not at it, so each reading is a microsecond later.
        return self._clock.now() + next(self._readings) / 1e6

    def _call(self, make_api_call, operation, params):
        with self._lock:
            if self._closed:
                raise RuntimeError("mock_aws has ended, so this call would go to AWS")
            if operation == "ReceiveMessage":
                _release_timed_out_messages()
                waiting = _dead_letters()
                # moto would wait for the fake clock to move.
                params = {**params, "WaitTimeSeconds": 0}
            try:
                return make_api_call(operation, params)
            finally:
                if operation == "TransactWriteItems":
                    _move_iterators_to_current_tables()
                elif operation == "ReceiveMessage":
                    # Pollers wait to be told of writes, and SQS's redrive is a write that no client makes.
                    self.redriven.update(queue for queue, _ in _dead_letters() - waiting)


class MotoStack(Stack):
    """Its `aws` injects no faults and records no calls."""

    def __init__(self, **options):
        self.aws = None
        try:
            super().__init__(**options)
        except BaseException:
            # No fixture will close a stack that was never made, and later tests must not run under moto.
            if self.aws:
                self.aws.close()
            raise

    def expire_items(self, linger=0):
        """Nothing: moto has no TTL deletion, so expired items stay, as they may for days on AWS."""

    def items(self, table):
        scan = self.runtime.client(RUNTIME, "dynamodb").get_paginator("scan")
        return list(scan.paginate(TableName=self.runtime.resources.table_name(table)).search("Items"))

    def close(self):
        try:
            super().close()
        finally:
            self.aws.close()

    def _new_aws(self):
        return MotoAws(self.clock)

    def _redriven_queues(self):
        return self.aws.redriven


def _move_iterators_to_current_tables():
    """moto cancels a transaction by putting back a copy of each table. An open iterator would stay on the
    discarded stream, where it would read the cancelled writes and miss every later one."""
    streams = dynamodbstreams_backends[DEFAULT_ACCOUNT_ID][REGION]
    for iterator in streams.shard_iterators.values():
        iterator.stream_shard = streams.dynamodb.get_table(iterator.stream_shard.table.name).stream_shard


def _release_timed_out_messages():
    """moto counts a message as in flight until a receive reaches it. So when several of a FIFO group time
    out, the later ones block the first, and the last is delivered ahead of it."""
    for queue in _queues():
        queue.pending_messages.difference_update([each for each in queue.pending_messages if each.visible])


def _dead_letters():
    """The (queue name, message id) of each message in a queue that is some queue's redrive target."""
    targets = {queue.dead_letter_queue for queue in _queues()} - {None}
    return {(target.name, message.id) for target in targets for message in target.messages}


def _queues():
    return sqs_backends[DEFAULT_ACCOUNT_ID][REGION].queues.values()
