"""A running local stack, as `fanlog admin --local` reaches it from another process."""

from pathlib import Path
from random import SystemRandom
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from fanlog.local.emulator import emulator_client
from fanlog.local.folder import running_stack
from fanlog.local.session import isolated_session
from fanlog_service import topology
from fanlog_service.accounts.store import AccountStore
from fanlog_service.aws.clients import Clients
from fanlog_service.clock import SystemClock
from fanlog_service.operations.unsequenced import redrive_unsequenced
from fanlog_service.platform import Platform
from fanlog_service.receipts.stores.admissions import AdmissionStore
from fanlog_service.receipts.stores.outbound import OutboundStore
from fanlog_service.settings import Settings

if TYPE_CHECKING:
    from fanlog_service.telemetry import Telemetry


class LocalOutputs(NamedTuple):
    api_url: str


class LocalDeployment:
    """Has those parts of a `Deployment` that need only tables, queues and the key."""

    def __init__(self, folder: Path) -> None:
        self._stack = running_stack(folder)
        self._session = isolated_session()
        self.outputs = LocalOutputs(self._stack.environ["FANLOG_PUBLIC_URL"])
        self.region = self._stack.environ["AWS_REGION"]
        # Stores write no logs or metrics.
        telemetry = cast("Telemetry", None)
        settings, clients = Settings(self._stack.environ), Clients(self._client)
        platform = self._platform = Platform(settings, clients, SystemClock(), SystemRandom(), telemetry)
        self.accounts = AccountStore(platform)
        self.admissions = AdmissionStore(platform)
        self.outbound = OutboundStore(platform)
        self.sqs = self._client("sqs")
        self.wiring = None

    def platform(self) -> Platform:
        return self._platform

    def redrive_unsequenced(self) -> int:
        source = self._stack.environ[topology.UNSEQUENCED_QUEUE.setting]
        target = self._stack.environ[topology.SEQUENCE_QUEUE.setting]
        return redrive_unsequenced(self._client("sqs"), source, target)

    def _client(self, service: str, region: str | None = None) -> Any:
        return emulator_client(self._session, self._stack.emulator_port, service, self.region)
