"""boto3 clients, each made when first used."""

from __future__ import annotations

import threading
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from fanlog_service.aws.tls import SharedTls

if TYPE_CHECKING:
    from mypy_boto3_dynamodb import DynamoDBClient
    from mypy_boto3_kms import KMSClient
    from mypy_boto3_lambda import LambdaClient
    from mypy_boto3_sqs import SQSClient

MAX_CONNECTIONS = 32

# botocore's own timeouts are 60 s, longer than most of our functions live.
CONFIG = Config(
    connect_timeout=2,
    read_timeout=5,
    retries={"mode": "standard", "total_max_attempts": 3},
    max_pool_connections=MAX_CONNECTIONS,
    tcp_keepalive=True,
    # These two take a quarter off a call's CPU: botocore would build its own user agent twice a request,
    # and check parameters that the tests and AWS both check.
    user_agent="fanlog",
    parameter_validation=False,
)
# For subscribers' queues, whose delivery policy says whether and when a message may be sent again.
_ONE_ATTEMPT = CONFIG.merge(Config(retries={"mode": "standard", "total_max_attempts": 1}))

ClientFactory = Callable[[str, str | None], Any]
"""Makes a client from a service's name and a region; None is the stack's own."""


class Incomplete(Exception):
    """AWS kept leaving part of a call undone, or a write kept losing its race. It may work later."""


AWS_FAILURES = (ClientError, BotoCoreError, Incomplete)


def error_code(error: ClientError) -> str:
    return error.response.get("Error", {}).get("Code", "")


def boto3_factory(home_region: str, session: boto3.Session | None = None) -> ClientFactory:
    source: Any = session or boto3.Session()
    tls = SharedTls()

    def make(service: str, region: str | None) -> Any:
        client = source.client(service, region or home_region, config=_ONE_ATTEMPT if region else CONFIG)
        tls.apply_to(client)
        return client

    return make


class Clients:
    def __init__(self, factory: ClientFactory) -> None:
        self._factory = factory
        self._made: dict[tuple[str, str | None], Any] = {}
        # A client may be shared among threads, but a session may not.
        self._lock = threading.Lock()

    @cached_property
    def dynamodb(self) -> DynamoDBClient:
        return cast("DynamoDBClient", self._client("dynamodb"))

    @cached_property
    def kms(self) -> KMSClient:
        return cast("KMSClient", self._client("kms"))

    @cached_property
    def lambda_(self) -> LambdaClient:
        return cast("LambdaClient", self._client("lambda"))

    @cached_property
    def sqs(self) -> SQSClient:
        return cast("SQSClient", self._client("sqs"))

    def sqs_in(self, region: str) -> SQSClient:
        """For subscribers' queues."""
        return cast("SQSClient", self._client("sqs", region))

    def _client(self, service: str, region: str | None = None) -> Any:
        with self._lock:
            if (service, region) not in self._made:
                self._made[service, region] = self._factory(service, region)
            return self._made[service, region]
