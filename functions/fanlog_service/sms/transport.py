"""The `sms` protocol."""

from itertools import count

from fanlog_service import phones
from fanlog_service.delivery.blocking import off_loop
from fanlog_service.delivery.rules import GiveUp, after_attempt
from fanlog_service.delivery.transport import SendResult
from fanlog_service.errors import Throttled
from fanlog_service.platform import Platform
from fanlog_service.queues.envelope import Delivery
from fanlog_service.receipts.ledger import Identity, Outbound
from fanlog_service.receipts.registry import derived_id
from fanlog_service.receipts.stores.carrier_routes import CarrierRouteStore
from fanlog_service.receipts.stores.outbound import Erased, OutboundStore
from fanlog_service.receipts.submits import MAX_TEXT_CHARS
from fanlog_service.sms.breaker import LONGEST_PROBE_SECONDS
from fanlog_service.sms.feedback import route_fault
from fanlog_service.sms.recipient_limit import RecipientLimit
from fanlog_service.sms.sender import MAX_ATTEMPTS, ROUTE_SECONDS, Text, TextSender
from fanlog_service.subscriptions.model import Subscription
from fanlog_service.subscriptions.secrets import SubscriptionSecrets
from fanlog_service.topology import OUTBOUND_TABLE

# Each submit gets the whole timeout, and `push` has little time to spare beyond one.
FAILOVER_SECONDS = 5
# Time for probes to find that a route is back. Or a redrive after an outage would fail without a submit.
PROBING_SECONDS = 4 * LONGEST_PROBE_SECONDS


class SmsTransport:
    """A delivery succeeds once a carrier has, or may have, the message. Its outbound tells the rest."""

    def __init__(self, platform: Platform, sender: TextSender) -> None:
        self._platform = platform
        self._sender = sender
        self._table = platform.table(OUTBOUND_TABLE)
        self._routes = CarrierRouteStore(platform).cached(ROUTE_SECONDS)
        self._outbound = OutboundStore(platform)
        self._limit = RecipientLimit(platform)

    async def send(
        self, subscription: Subscription, secrets: SubscriptionSecrets, delivery: Delivery, attempt: int
    ) -> SendResult:
        content = delivery.message.content
        if content.binary or not 0 < len(content.body) <= MAX_TEXT_CHARS:
            return SendResult(f"an SMS is text of 1 to {MAX_TEXT_CHARS:,} characters", final=True)
        prepared = await off_loop(self._platform, lambda: self._prepare(subscription, delivery))
        if isinstance(prepared, SendResult):
            return prepared
        text, outbound = prepared
        kind, detail, wait = await self._sender.send(text, outbound)
        if kind == "gone":
            return SendResult(response=detail)
        result = SendResult(detail, retry_after=wait, final=kind == "failed", postponed=kind == "postponed")
        if kind == "held" and outbound is None:
            return result._replace(patience_seconds=PROBING_SECONDS)
        if kind in ("refused", "held") and isinstance(
            after_attempt(subscription.policy, attempt, result, self._platform.rng), GiveUp
        ):
            await off_loop(self._platform, lambda: self._sender.give_up(text.identity.outbound_id))
        return result

    def _prepare(
        self, subscription: Subscription, delivery: Delivery
    ) -> SendResult | tuple[Text, Outbound | None]:
        now = self._platform.clock.now()
        outbound_id, outbound = self._current(subscription, delivery)
        if isinstance(outbound, Erased):
            return SendResult(response=f"erased: {outbound_id}")
        found = map(self._routes.get, dict.fromkeys(subscription.settings.route_ids))
        routes = [route for route in found if route and not route_fault(route, subscription)]
        account_id, recipient = subscription.account_id, subscription.endpoint or ""
        if outbound is None and (limit := routes and routes[0].max_per_recipient):
            number = phones.canonical(recipient) or recipient
            try:
                self._table.retrying(
                    lambda: self._table.write(self._limit.counting(account_id, number, outbound_id, limit))
                )
            except Throttled as error:
                return SendResult(str(error).removeprefix("to: "), final=True)
        identity = Identity(outbound_id, account_id, recipient, delivery.message.id, now)
        body, timeout = delivery.message.content.body, subscription.policy.timeout_seconds
        return Text(identity, body, routes, timeout, now + FAILOVER_SECONDS), outbound

    def _current(
        self, subscription: Subscription, delivery: Delivery
    ) -> tuple[str, Outbound | Erased | None]:
        """The outbound of this delivery. One that ended with nothing sent gives way to a new one."""
        generations = count()
        while True:
            outbound_id = derived_id(subscription.id, delivery.webhook_id, delivery.epoch, next(generations))
            found = self._outbound.get_or_erased(outbound_id)
            if isinstance(found, Outbound) and found.next_attempt > MAX_ATTEMPTS:
                found = self._sender.give_up(outbound_id)
            if found is None or (
                found.may_have_gone if isinstance(found, Erased) else found.live or found.gone
            ):
                return outbound_id, found
