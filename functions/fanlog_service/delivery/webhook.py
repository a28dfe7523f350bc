"""The `https` and `http` protocols."""

from email.utils import parsedate_to_datetime

from fanlog_service.delivery import calls
from fanlog_service.delivery.http import NoReply, Poster
from fanlog_service.delivery.transport import MAX_RESPONSE_BYTES, Outcome
from fanlog_service.platform import Platform
from fanlog_service.queues.envelope import Delivery
from fanlog_service.subscriptions.model import Subscription
from fanlog_service.subscriptions.secrets import Secrets


class WebhookTransport:
    def __init__(self, platform: Platform, poster: Poster) -> None:
        self._settings = platform.settings
        self._clock = platform.clock
        self._poster = poster

    async def ask(self, subscription: Subscription, secrets: Secrets) -> Outcome:
        call = calls.confirmation(subscription, secrets, self._settings.public_url)
        return await self._post(subscription, secrets, call)

    async def send(
        self, subscription: Subscription, secrets: Secrets, delivery: Delivery, attempt: int
    ) -> Outcome:
        call = calls.notification(subscription, secrets, delivery, attempt, self._settings.public_url)
        return await self._post(subscription, secrets, call)

    async def _post(self, subscription: Subscription, secrets: Secrets, call: calls.Call) -> Outcome:
        if subscription.protocol == "http" and not self._settings.allow_http:
            return Outcome("this deployment no longer allows http")
        headers = {**secrets.headers, **call.headers, **call.signed(secrets, self._clock.now())}
        try:
            reply = await self._poster.post(
                subscription.endpoint or "", headers, call.body, subscription.policy.timeout_seconds
            )
        except NoReply as error:
            return Outcome(str(error))
        response = reply.body[:MAX_RESPONSE_BYTES].decode(errors="ignore")
        if 200 <= reply.status < 300:
            return Outcome(None, reply.status, response)
        note = "; redirects are not followed" if 300 <= reply.status < 400 else ""
        wait = retry_after_seconds(reply.headers.get("retry-after", ""), self._clock.now())
        return Outcome(f"HTTP {reply.status}{note}", reply.status, response, wait)


def retry_after_seconds(header: str, now: float) -> float:
    """The header is a count of seconds or a date. Anything else asks for no wait."""
    try:
        if header.strip().isdecimal():
            return float(header)
        return max(0, parsedate_to_datetime(header).timestamp() - now)
    except (ValueError, OverflowError):
        return 0
