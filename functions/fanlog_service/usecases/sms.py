from typing import Annotated, Literal

from msgspec import Meta

from fanlog_service import phones
from fanlog_service.accounts.model import Caller
from fanlog_service.clock import HOUR
from fanlog_service.errors import Conflict, Invalid
from fanlog_service.platform import Platform
from fanlog_service.receipts.carrier_route import CarrierRoute
from fanlog_service.receipts.ledger import Identity, queued_fact
from fanlog_service.receipts.receipt import State
from fanlog_service.receipts.registry import random_id
from fanlog_service.receipts.segments import count_segments
from fanlog_service.receipts.stores.carrier_routes import CarrierRouteStore
from fanlog_service.receipts.stores.outbound import Erased, OutboundStore
from fanlog_service.receipts.submits import MAX_TEXT_CHARS
from fanlog_service.sms.idempotency import IdempotencyKeys
from fanlog_service.sms.outbox import OutboxStore, QueuedText
from fanlog_service.sms.recipient_limit import DEFAULT_PER_HOUR, RecipientLimit
from fanlog_service.topology import OUTBOUND_TABLE
from fanlog_service.usecases import rights
from fanlog_service.usecases.subscription_requests import RouteIds
from fanlog_service.web.model import Label, Model

# The range that both carriers take.
MIN_TTL_SECONDS, MAX_TTL_SECONDS = 20, 10 * HOUR


class NewText(Model):
    """`to` starts with + and its country code. Without `ttlSeconds`, a text may wait here for ten hours."""

    to: Annotated[str, Meta(max_length=64)]
    body: Annotated[str, Meta(min_length=1, max_length=MAX_TEXT_CHARS)]
    route_ids: RouteIds
    client_ref: Label | None = None
    idempotency_key: Label | None = None
    ttl_seconds: Annotated[int, Meta(ge=MIN_TTL_SECONDS, le=MAX_TTL_SECONDS)] | None = None
    failover_on: Annotated[tuple[Literal["uncertain"], ...], Meta(max_length=10)] | None = None


class AcceptedText(Model):
    """`segments` is an estimate of the parts that the carrier will charge for."""

    outbound_id: str
    state: State
    segments: int


class SmsUseCases:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._table = platform.table(OUTBOUND_TABLE)
        self._routes = CarrierRouteStore(platform).cached()
        self._outbound = OutboundStore(platform)
        self._outbox = OutboxStore(platform)
        self._keys = IdempotencyKeys(platform)
        self._limit = RecipientLimit(platform)

    def send(self, caller: Caller, new: NewText) -> AcceptedText:
        account_id = rights.account(caller, "write").id
        number = phones.e164(new.to, "to")

        def attempt() -> AcceptedText:
            if new.idempotency_key and (earlier := self._keys.get(account_id, new.idempotency_key)):
                return self._as_it_is_now(*earlier)
            return self._queue(caller, new, number)

        return self._table.retrying(attempt)

    def _queue(self, caller: Caller, new: NewText, number: str) -> AcceptedText:
        route_ids = tuple(dict.fromkeys(new.route_ids))
        routes, country = [self._sending_route(caller, id_) for id_ in route_ids], phones.country_of(number)
        first = next((route for route in routes if route.serves(country)), routes[0])
        now, account_id = self._platform.clock.now(), caller.account.id
        outbound_id, segments = random_id(self._platform.rng), count_segments(new.body)
        expires_at = now + (new.ttl_seconds or MAX_TTL_SECONDS)
        text = QueuedText(new.body, route_ids, expires_at, bool(new.ttl_seconds), bool(new.failover_on))
        also = [
            *self._outbox.adding(first, outbound_id, text),
            self._limit.counting(
                account_id, number, outbound_id, first.max_per_recipient or DEFAULT_PER_HOUR
            ),
        ]
        if new.idempotency_key:
            also.append(self._keys.using(account_id, new.idempotency_key, outbound_id, segments))
        identity = Identity(outbound_id, account_id, number, new.client_ref, now)
        queued = self._outbound.append(None, [queued_fact(identity, first.id, expires_at)], *also)
        self._platform.telemetry.count("TextsAccepted")
        return AcceptedText(outbound_id, queued.state, segments)

    def _sending_route(self, caller: Caller, route_id: str) -> CarrierRoute:
        found = self._routes.get(route_id)
        # It may have been given its `send` a moment ago.
        found = found if found is None or found.send else self._routes.reload(route_id)
        route = rights.carrier_route(caller, "write", route_id, found)
        if route.send is None:
            raise Invalid(f"routeIds: {route_id} has no `send`")
        return route

    def _as_it_is_now(self, outbound_id: str, segments: int) -> AcceptedText:
        found = self._outbound.get_or_erased(outbound_id)
        if isinstance(found, Erased):
            raise Conflict(f"idempotencyKey: it belongs to {outbound_id}, which has been erased")
        # The key can show before the outbound that was written with it.
        return AcceptedText(outbound_id, found.state if found else "queued", segments)
