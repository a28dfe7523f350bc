"""The `sms` protocol. Each submit is written down before it is made, so none can be made twice."""

from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

from fanlog_service.cache import Cache
from fanlog_service.delivery.blocking import off_loop
from fanlog_service.delivery.http import NoReply, Poster
from fanlog_service.delivery.rules import GiveUp, after_attempt
from fanlog_service.delivery.transport import SendResult
from fanlog_service.platform import Platform
from fanlog_service.queues.envelope import Delivery
from fanlog_service.receipts.carrier_route import CarrierRoute
from fanlog_service.receipts.correlation import attempt_id
from fanlog_service.receipts.ledger import Fact, Identity, Outbound
from fanlog_service.receipts.quality import order_routes, recent_delivery_rate
from fanlog_service.receipts.registry import OutboundRegistry, derived_id
from fanlog_service.receipts.sending import route_fault
from fanlog_service.receipts.stores.carrier_routes import CarrierRouteStore
from fanlog_service.receipts.stores.outbound import OutboundStore
from fanlog_service.receipts.stores.quality import QualityStore
from fanlog_service.receipts.submits import CARRIERS, MAX_TEXT_CHARS, Sms, Submit, SubmitResult, read_reply
from fanlog_service.subscriptions.model import Subscription
from fanlog_service.subscriptions.secrets import SubscriptionSecrets
from fanlog_service.topology import OUTBOUND_TABLE, PUSH

MAX_ATTEMPTS = 30
# Each submit gets the whole timeout, and `push` has little time to spare beyond one.
FAILOVER_SECONDS = 5
RATE_SECONDS = 2


class _Opened(NamedTuple):
    """An attempt that is written down and not yet made."""

    outbound: Outbound
    submit: Submit


class SmsTransport:
    """A delivery succeeds once a carrier has, or may have, the message. Its outbound tells the rest."""

    def __init__(self, platform: Platform, poster: Poster) -> None:
        self._platform = platform
        self._poster = poster
        self._retrying = platform.table(OUTBOUND_TABLE).retrying
        self._routes = CarrierRouteStore(platform)
        self._cached_routes = self._routes.cached(RATE_SECONDS)
        self._outbound = OutboundStore(platform)
        self._registry = OutboundRegistry(platform)
        quality = QualityStore(platform)
        self._rates = Cache(
            lambda id_: recent_delivery_rate(quality.recent(id_)), platform.clock, RATE_SECONDS
        )

    async def send(
        self, subscription: Subscription, secrets: SubscriptionSecrets, delivery: Delivery, attempt: int
    ) -> SendResult:
        content = delivery.message.content
        if content.binary or not 0 < len(content.body) <= MAX_TEXT_CHARS:
            return SendResult(f"an SMS is text of 1 to {MAX_TEXT_CHARS:,} characters", final=True)
        started = self._platform.clock.now()
        result = SendResult(
            "none of routeIds can send: each is deleted, has no `send`, or reports to this topic"
        )
        refused = None
        for route in await off_loop(self._platform, lambda: self._ordered_routes(subscription)):
            tried = await self._try(subscription, delivery, route)
            if isinstance(tried, SendResult):
                return tried
            refused, reply = tried
            result = SendResult(
                f"{route.id} refused it: {reply.code} {reply.reason}".replace("  ", " "), final=reply.fails
            )
            if reply.fails or self._platform.clock.now() - started > FAILOVER_SECONDS:
                break
        if refused and isinstance(
            after_attempt(subscription.policy, attempt, result, self._platform.rng), GiveUp
        ):
            await off_loop(self._platform, lambda: self._retrying(lambda: self._give_up(refused)))
        return result

    def _ordered_routes(self, subscription: Subscription) -> Sequence[CarrierRoute]:
        found = map(self._cached_routes.get, subscription.settings.route_ids)
        routes = {route.id: route for route in found if route and not route_fault(route, subscription)}
        if len(routes) < 2:
            return list(routes.values())
        rates = {route_id: self._rates.get(route_id) or 0 for route_id in routes}
        return [routes[route_id] for route_id in order_routes(list(routes), rates, self._platform.rng)]

    async def _try(
        self, subscription: Subscription, delivery: Delivery, route: CarrierRoute
    ) -> SendResult | tuple[str, SubmitResult]:
        """The delivery's result, or else the outbound's id and the route's refusal."""
        opened = await off_loop(
            self._platform, lambda: self._retrying(lambda: self._open(subscription, delivery, route))
        )
        if isinstance(opened, SendResult):
            return opened
        outbound, submit = opened
        try:
            answer = await self._poster.post(*submit, subscription.policy.timeout_seconds)
            reply = read_reply(route.provider, answer.status, answer.body)
        except NoReply as error:
            reply = SubmitResult("uncertain" if error.sent else "refused", reason=str(error))
        await off_loop(
            self._platform,
            lambda: self._registry.record_reply(route, outbound.id, len(outbound.attempts), reply),
        )
        if reply.outcome == "refused":
            return outbound.id, reply
        return SendResult(response=f"{reply.outcome}: {outbound.id}")

    def _open(
        self, subscription: Subscription, delivery: Delivery, route: CarrierRoute
    ) -> _Opened | SendResult:
        outbound_id, before = self._current(subscription, delivery)
        if before and before.attempt.outcome != "refused":
            return self._already_submitted(before)
        recipient, number = subscription.endpoint or "", len(before.attempts) + 1 if before else 1
        # All that could fail is done first, because a written attempt is taken to have been made.
        secrets = self._routes.secrets(route)
        url = route.url(self._platform.settings.public_url, secrets.url_token)
        sms = Sms(recipient, delivery.message.content.body, attempt_id(outbound_id, number), url)
        submit = CARRIERS[route.provider].submit(sms, secrets.sender)
        now = self._platform.clock.now()
        fact = Fact(
            "submit",
            "submitted",
            now,
            number,
            outcome="submitting",
            route_id=route.id,
            deadline=now + route.settings.receipt_deadline_seconds,
            identity=None
            if before
            else Identity(outbound_id, route.account_id, recipient, delivery.message.id),
        )
        return _Opened(self._outbound.append(before, [fact]), submit)

    def _current(self, subscription: Subscription, delivery: Delivery) -> tuple[str, Outbound | None]:
        """The outbound of this delivery. One that ended with nothing sent gives way to a new one."""
        generations = count()
        while True:
            outbound_id = derived_id(subscription.id, delivery.webhook_id, delivery.epoch, next(generations))
            outbound = self._outbound.get(outbound_id)
            if outbound and len(outbound.attempts) >= MAX_ATTEMPTS:
                outbound = self._give_up(outbound_id)
            if outbound is None or outbound.live or outbound.attempt.outcome != "refused":
                return outbound_id, outbound

    def _already_submitted(self, outbound: Outbound) -> SendResult:
        attempt = outbound.attempt
        if attempt.outcome != "submitting":
            return SendResult(response=f"{attempt.outcome}: {outbound.id}")
        if (left := attempt.at + PUSH.timeout_seconds - self._platform.clock.now()) > 0:
            # It may yet be refused, and then this delivery is still owed.
            return SendResult("an earlier submit has not been answered yet", retry_after=left)
        if route := self._cached_routes.get(attempt.route_id):
            lost = SubmitResult("uncertain", reason="the carrier's reply was never recorded")
            self._registry.record_reply(route, outbound.id, len(outbound.attempts), lost)
        return SendResult(response=f"uncertain: {outbound.id}")

    def _give_up(self, outbound_id: str) -> Outbound | None:
        outbound = self._outbound.get(outbound_id)
        if outbound is None or not outbound.live or outbound.attempt.outcome != "refused":
            return outbound
        now, last = self._platform.clock.now(), self._outbound.ledger(outbound_id)[-1]
        fact = Fact("submit", "failed", now, last.attempt, "failed", code=last.code, reason=last.reason)
        return self._outbound.append(outbound, [fact])
