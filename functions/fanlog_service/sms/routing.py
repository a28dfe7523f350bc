"""Which routes a text tries, and in which order: by their receipts, and by their breakers."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from math import inf

import msgspec

from fanlog_service.aws.clients import AWS_FAILURES
from fanlog_service.aws.items import Key
from fanlog_service.aws.table import unchanged
from fanlog_service.cache import MAX_ENTRIES, Cache
from fanlog_service.clock import DAY
from fanlog_service.platform import Platform
from fanlog_service.receipts.carrier_route import CarrierRoute
from fanlog_service.receipts.quality import order_routes, recent_delivery_rate
from fanlog_service.receipts.stores.quality import QualityStore
from fanlog_service.receipts.submits import SubmitResult
from fanlog_service.sms.breaker import Breaker, after_fault, after_success, probed
from fanlog_service.sms.pace import RoutePace
from fanlog_service.topology import OUTBOUND_TABLE

RATE_SECONDS = 2
BREAKER_SECONDS = 0.5
WRITE_TRIES = 4


class BreakerStore:
    def __init__(self, platform: Platform) -> None:
        self._clock = platform.clock
        self._table = platform.table(OUTBOUND_TABLE)

    def get(self, route_id: str) -> Breaker:
        return self._read(route_id)[0]

    def change(self, route_id: str, change: Callable[[Breaker], Breaker]) -> bool:
        """Says whether this call changed it."""

        def attempt() -> bool:
            old, rev = self._read(route_id)
            if (new := change(old)) == old:
                return False
            values = {"doc": msgspec.json.encode(new), "rev": rev + 1, "ttl": int(self._clock.now() + DAY)}
            self._table.write(self._table.put(Key(f"BREAKER#{route_id}"), values, unchanged(rev)))
            return True

        return self._table.retrying(attempt, WRITE_TRIES)

    def _read(self, route_id: str) -> tuple[Breaker, int]:
        item = self._table.get(Key(f"BREAKER#{route_id}"))
        return (msgspec.json.decode(item["doc"], type=Breaker), item["rev"]) if item else (Breaker(), 0)


class Router:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._store = BreakerStore(platform)
        self._pace = RoutePace(platform)
        self._breakers = Cache(self._store.get, platform.clock, BREAKER_SECONDS)
        quality = QualityStore(platform)
        self._rates = Cache(
            lambda id_: recent_delivery_rate(quality.recent(id_)), platform.clock, RATE_SECONDS
        )
        self._accepted_at: dict[str, float] = {}

    def breaker(self, route_id: str) -> Breaker:
        return self._breakers.get(route_id) or Breaker()

    def order(self, routes: Sequence[CarrierRoute]) -> list[CarrierRoute]:
        """Empty if every one is down, and none is due a probe."""
        preferred = self._by_delivery_rate(routes)
        breakers = {route.id: self.breaker(route.id) for route in preferred}
        closed = [route for route in preferred if not breakers[route.id].open]
        usable = closed or [route for route in preferred if not breakers[route.id].holds]
        for route in preferred:
            if route in usable[:1]:
                break
            if self._take_probe(route.id):
                return [route, *(other for other in usable if other is not route)]
        return usable

    def observe(self, route_id: str, reply: SubmitResult, started: float) -> None:
        """Neither a throttle nor a refusal of the recipient is the route's fault."""
        now = self._platform.clock.now()
        if reply.outcome == "accepted":
            if len(self._accepted_at) >= MAX_ENTRIES:
                self._accepted_at.clear()
            self._accepted_at[route_id] = now
            self._change(route_id, lambda breaker: after_success(breaker, started, now))
        elif not (reply.throttled or reply.fails):
            uncertain = reply.outcome == "uncertain"
            silent = reply.timed_out and self._accepted_at.get(route_id, -inf) <= started
            self._change(
                route_id, lambda breaker: after_fault(breaker, now, uncertain=uncertain, silent=silent)
            )

    def _by_delivery_rate(self, routes: Sequence[CarrierRoute]) -> Sequence[CarrierRoute]:
        if len(routes) < 2:
            return routes
        by_id = {route.id: route for route in routes}
        rates = {route_id: self._rates.get(route_id) or 0 for route_id in by_id}
        # A probe that waited for a slow route's turn would hold up the texts that share its round.
        order = order_routes(
            list(by_id), rates, self._platform.rng, lambda id_: self._pace.is_free(by_id[id_])
        )
        return [by_id[route_id] for route_id in order]

    def _take_probe(self, route_id: str) -> bool:
        now = self._platform.clock.now()
        return self._change(route_id, lambda b: probed(b, now) if b.open and b.probe_at <= now else b)

    def _change(self, route_id: str, change: Callable[[Breaker], Breaker]) -> bool:
        """A healthy route, and one that is known to be down, cost no write. If the write fails, the next
        submit will find the same again."""
        changed = False
        with suppress(*AWS_FAILURES):
            if change(known := self.breaker(route_id)) != known:
                changed = self._store.change(route_id, change)
                self._breakers.reload(route_id)
        return changed
