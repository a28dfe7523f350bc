"""The way in: every call is recorded, passes the interceptors, and reaches a service under one lock."""

import threading
from collections import deque
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import partial
from random import Random
from typing import Any

from botocore import xform_name
from botocore.exceptions import ConnectionError as BotoConnectionError
from botocore.exceptions import HTTPClientError

from fanlog.local.functions import Killed
from fanlog.local.runtime import RUNTIME
from fanlog.local.session import REGION
from fanlog_service.aws.clients import CONFIG
from fanlog_service.topology import FUNCTIONS, InvokeTrigger
from tests.support.strict.botocore_client import client_error, clone, exchange, new_client
from tests.support.strict.dynamodb import DynamoDb
from tests.support.strict.faults import Faults
from tests.support.strict.kms import Kms
from tests.support.strict.refusal import Refusal, unsupported
from tests.support.strict.sqs import Sqs
from tests.support.strict.streams import Streams

ACCOUNT = "123456789012"
SDK_ATTEMPTS = CONFIG.retries["total_max_attempts"]
MAX_HOPS = 16
MANAGEMENT_CALLS_PER_SECOND = 15
# The stack turns Lambda's detection of loops off for a function that invokes itself.
RECURSIVE = {f.name for f in FUNCTIONS if any(isinstance(trigger, InvokeTrigger) for trigger in f.triggers)}

_RETRIED_CODES = {
    "ProvisionedThroughputExceededException",
    "RequestLimitExceeded",
    "RequestThrottled",
    "ThrottlingException",
    "TooManyRequestsException",
    "TransactionInProgressException",
}


@dataclass(frozen=True)
class Call:
    function: str
    service: str
    operation: str
    params: dict[str, Any]
    region: str = REGION
    attempt: int = 1
    """botocore repeats a call that was throttled, met a 5xx or lost its reply."""

    def with_params(self, **changes):
        return replace(self, params={**self.params, **changes})

    @property
    def resources(self):
        """The names of the tables or the queue that it touches."""
        params = self.params
        if "QueueUrl" in params:
            return {params["QueueUrl"].rpartition("/")[2]}
        if "TransactItems" in params:
            return {action["TableName"] for item in params["TransactItems"] for action in item.values()}
        named = {params[name] for name in ("TableName", "QueueName") if name in params}
        return named.union(params.get("RequestItems", ()))


class RecursiveInvocation(Exception):
    pass


@dataclass
class _Invocation:
    hops: int = 0
    dead: bool = False


_invocation = ContextVar("invocation", default=None)


class StrictAws(Faults):
    """`calls` holds each call once, however often botocore repeated it. The runtime's own calls, which
    stand for Lambda's, are neither recorded nor intercepted."""

    def __init__(self, clock, rng=None):
        self.calls = []
        self.rng = rng or Random(0)
        self.lock = threading.RLock()
        self.dynamodb = DynamoDb(clock, REGION, ACCOUNT)
        self.streams = Streams(self.dynamodb, self.rng)
        self.kms = Kms(REGION, ACCOUNT)
        self._clock = clock
        self._sqs = {}
        self._interceptors = []
        self._management_calls = deque(maxlen=MANAGEMENT_CALLS_PER_SECOND)

    @property
    def sqs(self):
        return self.sqs_in(REGION)

    def sqs_in(self, region):
        if region not in self._sqs:
            self._sqs[region] = Sqs(self._clock, self.rng, region, ACCOUNT, self._hops)
        return self._sqs[region]

    def client(self, function, service, region=REGION):
        return new_client(service, region, partial(self._send, function))

    def calls_by(self, function=None, operation=None):
        return [c for c in self.calls if function in (None, c.function) and operation in (None, c.operation)]

    def intercept(self, interceptor):
        """Put `interceptor(call, proceed) -> reply` around every attempt of every call, and return what
        removes it. It may change the call, raise before or after `proceed(call)`, or change the reply.

        Raise `Refusal` for an error from AWS, one of botocore's connection errors for a lost request or
        reply, and `Killed` for a crash. No lock is held, so it may also run other invocations.
        """
        self._interceptors.append(interceptor)

        def remove():
            self._interceptors = [each for each in self._interceptors if each is not interceptor]

        return remove

    def heal(self):
        """End every fault."""
        self._interceptors = []
        self.streams.shuffle = False
        self.streams.duplicates = 0.0
        self.sqs.count_lag = 0
        self.dynamodb.thaw_indexes()

    @contextmanager
    def invoking(self, function, event):
        """Follow one invocation. Lambda drops the one that a chain of messages reaches after 16 hops."""
        traces = [
            record.get("attributes", {}).get("AWSTraceHeader", "") for record in event.get("Records", ())
        ]
        hops = max((int(trace.rpartition(":")[2]) for trace in traces if "Lineage=" in trace), default=0)
        if hops >= MAX_HOPS and function not in RECURSIVE:
            raise RecursiveInvocation(f"Lambda stops a chain of {MAX_HOPS} invocations through SQS")
        token = _invocation.set(_Invocation(hops + 1))
        try:
            yield
        finally:
            _invocation.reset(token)

    def _hops(self):
        return (_invocation.get() or _Invocation()).hops

    def _send(self, function, client, operation, params):
        invocation = _invocation.get() or _Invocation()
        if invocation.dead:
            raise Killed("a function that has died makes no more calls")
        if operation == "TransactWriteItems":
            params.setdefault("ClientRequestToken", f"{self.rng.getrandbits(128):032x}")
        meta = client.meta
        call = Call(function, meta.service_model.service_name, operation, params, meta.region_name)
        if function != RUNTIME:
            self.calls.append(call)
        try:
            return self._with_retries(client, call)
        except Refusal as refusal:
            if function == RUNTIME and refusal.code == "OverLimit":
                return {}  # Lambda's pollers use long polls, which find nothing instead.
            raise client_error(client, operation, refusal) from None
        except Killed:
            invocation.dead = True
            raise

    def _with_retries(self, client, call):
        # `push` sends single messages only to subscribers' queues, with a client that makes one attempt.
        attempts = 1 if (call.function, call.operation) == ("push", "SendMessage") else SDK_ATTEMPTS
        while True:
            proceed = partial(self._exchange, client)
            for interceptor in self._interceptors if call.function != RUNTIME else ():
                proceed = partial(_intercepted, interceptor, proceed)
            try:
                return proceed(call)
            except (Refusal, BotoConnectionError, HTTPClientError) as error:
                final = isinstance(error, Refusal) and error.status < 500 and error.code not in _RETRIED_CODES
                if final or call.attempt >= attempts:
                    raise
            call = replace(call, attempt=call.attempt + 1)

    def _exchange(self, client, call):
        if call.service == "lambda" and call.operation != "Invoke":
            self._count_management_call()
        status, reply = exchange(client, call.operation, call.params, partial(self._answer, call))
        if status >= 300:
            raise Refusal(reply["Error"]["Code"], reply["Error"]["Message"], status)
        return reply

    def _count_management_call(self):
        recent, now = self._management_calls, self._clock.now()
        if len(recent) == recent.maxlen and now - recent[0] < 1:
            raise Refusal("TooManyRequestsException", "Rate exceeded", 429)
        recent.append(now)

    def _answer(self, call):
        with self.lock:
            services = {"dynamodb": self.dynamodb, "dynamodbstreams": self.streams, "kms": self.kms}
            service = self.sqs_in(call.region) if call.service == "sqs" else services.get(call.service)
            operation = getattr(service, xform_name(call.operation), None)
            if operation is None:
                raise unsupported(f"{call.service}:{call.operation}")
            metadata = {"HTTPStatusCode": 200, "RetryAttempts": call.attempt - 1}
            return {**clone(operation(call.params)), "ResponseMetadata": metadata}


def _intercepted(interceptor, proceed, call):
    return interceptor(call, proceed)
