"""The `https` and `http` protocols."""

from email.utils import parsedate_to_datetime

from fanlog_service.delivery import payloads
from fanlog_service.delivery.http import NoReply, Poster
from fanlog_service.delivery.rules import is_declined
from fanlog_service.delivery.transport import MAX_RESPONSE_BYTES, SendResult
from fanlog_service.platform import Platform
from fanlog_service.queues.envelope import Delivery
from fanlog_service.subscriptions.model import Subscription
from fanlog_service.subscriptions.secrets import SubscriptionSecrets


class WebhookTransport:
    def __init__(self, platform: Platform, poster: Poster, public_poster: Poster | None = None) -> None:
        """`public_poster` is for endpoints that portal tokens chose, if `poster` reaches further."""
        self._settings = platform.settings
        self._clock = platform.clock
        self._poster = poster
        self._public_poster = public_poster or poster

    async def request_confirmation(
        self, subscription: Subscription, secrets: SubscriptionSecrets
    ) -> SendResult:
        payload = payloads.confirmation(subscription, secrets, self._settings.public_url)
        return await self.post(subscription, secrets, payload)

    async def send(
        self, subscription: Subscription, secrets: SubscriptionSecrets, delivery: Delivery, attempt: int
    ) -> SendResult:
        payload = payloads.notification(subscription, secrets, delivery, attempt, self._settings.public_url)
        return await self.post(subscription, secrets, payload)

    async def post(
        self, subscription: Subscription, secrets: SubscriptionSecrets, payload: payloads.Payload
    ) -> SendResult:
        if subscription.protocol == "http" and not self._settings.allow_http:
            return SendResult("this deployment no longer allows http")
        headers = {**secrets.headers, **payload.headers, **payload.signed(secrets, self._clock.now())}
        poster = self._public_poster if subscription.chosen_by_token else self._poster
        try:
            reply = await poster.post(
                subscription.endpoint or "", headers, payload.body, subscription.policy.timeout_seconds
            )
        except NoReply as error:
            return SendResult(str(error))
        response = reply.body[:MAX_RESPONSE_BYTES].decode(errors="ignore")
        if 200 <= reply.status < 300:
            return SendResult(None, reply.status, response)
        note = "; redirects are not followed" if 300 <= reply.status < 400 else ""
        wait = retry_after_seconds(reply.headers.get("retry-after", ""), self._clock.now())
        return SendResult(
            f"HTTP {reply.status}{note}",
            reply.status,
            response,
            wait,
            is_declined(subscription, reply.status),
        )


def retry_after_seconds(header: str, now: float) -> float:
    """The header is a count of seconds or a date. Anything else asks for no wait."""
    try:
        if header.strip().isdecimal():
            return float(header)
        return max(0, parsedate_to_datetime(header).timestamp() - now)
    except (ValueError, OverflowError):
        return 0
