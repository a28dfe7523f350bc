"""A deployed stack, reached with the operator's own AWS credentials."""

from collections.abc import Iterator
from random import SystemRandom
from typing import TYPE_CHECKING, Any, cast

import boto3
from botocore.config import Config

from fanlog_service import topology
from fanlog_service.accounts.store import AccountStore
from fanlog_service.aws.clients import Clients
from fanlog_service.clock import SystemClock
from fanlog_service.operations import streams, unsequenced
from fanlog_service.operations.outputs import read_outputs
from fanlog_service.operations.wiring import Wiring
from fanlog_service.platform import Platform
from fanlog_service.receipts.stores.admissions import AdmissionStore
from fanlog_service.receipts.stores.outbound import OutboundStore
from fanlog_service.settings import Settings

if TYPE_CHECKING:
    from fanlog_service.telemetry import Telemetry

# An invocation that timed out here while it ran on there would be repeated, and deliver twice.
_CONFIG = Config(
    read_timeout=max(function.timeout_seconds for function in topology.FUNCTIONS) + 30,
    retries={"mode": "standard", "total_max_attempts": 5},
)


class Deployment:
    def __init__(self, session: boto3.Session, stack: str, construct: str | None = None) -> None:
        self._session: Any = session
        self._stack = stack
        self.region = session.region_name
        self.outputs = read_outputs(self._client("cloudformation"), stack, construct)

    @property
    def accounts(self) -> AccountStore:
        return AccountStore(self.platform())

    @property
    def admissions(self) -> AdmissionStore:
        return AdmissionStore(self.platform())

    @property
    def outbound(self) -> OutboundStore:
        return OutboundStore(self.platform())

    @property
    def sqs(self) -> Any:
        return self._client("sqs")

    @property
    def wiring(self) -> Wiring:
        return Wiring(self._client, self._stack, self.outputs)

    def parked_batches(self) -> Iterator[dict[str, Any]]:
        return streams.parked_batches(self._client("s3"), self.outputs.parked_bucket)

    def replay_parked(self) -> Iterator[streams.BatchReport]:
        return streams.replay_parked(self._client("s3"), self._client("lambda"), self.outputs.parked_bucket)

    def backfill(self, start: float, end: float) -> Iterator[streams.BatchReport]:
        table, function = self.outputs.messages_table, self.outputs.fanout_function
        return streams.backfill(
            self._client("dynamodb"), self._client("lambda"), table, function, (start, end)
        )

    def redrive_unsequenced(self) -> int:
        source, target = self.outputs.unsequenced_queue, self.outputs.sequence_queue
        return unsequenced.redrive_unsequenced(self._client("sqs"), source, target)

    def platform(self) -> Platform:
        settings = Settings(
            {
                topology.CONTROL_TABLE.setting: self.outputs.control_table,
                topology.RECEIPTS_TABLE.setting: self.outputs.receipts_table,
                topology.OUTBOUND_TABLE.setting: self.outputs.outbound_table,
                "FANLOG_KEY_ID": self.outputs.key_id,
            }
        )
        # Stores write no logs or metrics, and the base install has no Powertools to write them with.
        telemetry = cast("Telemetry", None)
        return Platform(settings, Clients(self._client), SystemClock(), SystemRandom(), telemetry)

    def _client(self, service: str, region: str | None = None) -> Any:
        return self._session.client(service, region_name=region, config=_CONFIG)
