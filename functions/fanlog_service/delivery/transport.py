"""What a delivery protocol implements. `lambdas/push.py` names the transport of each protocol."""

from typing import NamedTuple, Protocol

from fanlog_service.queues.envelope import Delivery
from fanlog_service.subscriptions.model import Subscription
from fanlog_service.subscriptions.secrets import Secrets

MAX_RESPONSE_BYTES = 1024


class Outcome(NamedTuple):
    """How one try ended. It succeeded if there is no `error`."""

    error: str | None = None
    status_code: int | None = None
    response: str | None = None
    retry_after: float = 0
    final: bool = False
    """Trying again cannot help, or is not safe."""


class Transport(Protocol):
    """One protocol's way of sending. A failure of the endpoint is an `Outcome`, never an exception."""

    async def send(
        self, subscription: Subscription, secrets: Secrets, delivery: Delivery, attempt: int
    ) -> Outcome: ...


class ConfirmingTransport(Transport, Protocol):
    async def ask(self, subscription: Subscription, secrets: Secrets) -> Outcome: ...
