"""What a delivery protocol implements. `lambdas/push.py` names the transport of each protocol."""

from typing import NamedTuple, Protocol

from fanlog_service.queues.attempts import Attempt
from fanlog_service.queues.envelope import Delivery
from fanlog_service.subscriptions.model import Subscription
from fanlog_service.subscriptions.secrets import SubscriptionSecrets

MAX_RESPONSE_BYTES = 1024


class SendResult(NamedTuple):
    """How one try ended. It succeeded if there is no `error`."""

    error: str | None = None
    status_code: int | None = None
    response: str | None = None
    retry_after: float = 0
    final: bool = False
    """Trying again cannot help, or is not safe."""
    postponed: bool = False
    """It was no attempt, and is to be tried again after `retry_after`."""
    patience_seconds: float = 0
    """Nothing was sent, and until the delivery has been queued for so long it is only postponed."""

    def as_attempt(self, delivery: Delivery, number: int, started: float, ended: float) -> Attempt:
        return Attempt(
            delivery.message.id,
            number,
            # Whole milliseconds compress, which saves a large batch's log item a write unit.
            round(started, 3),
            round((ended - started) * 1000),
            self.status_code,
            self.error,
            self.response,
            delivery.test,
        )


class Transport(Protocol):
    """One protocol's way of sending. A failure of the endpoint is a `SendResult`, never an exception."""

    async def send(
        self, subscription: Subscription, secrets: SubscriptionSecrets, delivery: Delivery, attempt: int
    ) -> SendResult: ...


class ConfirmingTransport(Transport, Protocol):
    async def request_confirmation(
        self, subscription: Subscription, secrets: SubscriptionSecrets
    ) -> SendResult: ...
