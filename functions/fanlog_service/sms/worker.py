"""An outbox's worker. It is woken, leased and timed as a sleeping subscription's is, so while the outbox
holds a text, a wake-up or a timer is on its way."""

import asyncio
from collections.abc import Sequence
from math import ceil

from msgspec.structs import replace

from fanlog_service.aws.batches import report_failure
from fanlog_service.aws.clients import Incomplete
from fanlog_service.delivery.blocking import off_loop
from fanlog_service.delivery.leases import LeaseStore
from fanlog_service.delivery.sender import SENDING_SECONDS
from fanlog_service.delivery.slots import WorkerSlots
from fanlog_service.delivery.timers import with_timer
from fanlog_service.platform import Platform
from fanlog_service.queues.waking import Waker, WakeUp
from fanlog_service.receipts.carrier_route import CarrierRoute
from fanlog_service.receipts.ledger import Outbound
from fanlog_service.receipts.stores.carrier_routes import CarrierRouteStore
from fanlog_service.receipts.stores.outbound import OutboundStore
from fanlog_service.sms.outbox import Entry, OutboxStore, QueuedText, is_outbox, route_of
from fanlog_service.sms.sender import ROUTE_SECONDS, Result, Text, TextSender
from fanlog_service.subscriptions.mapping_plan import LEASE_SECONDS

TIMEOUT_SECONDS = 5
RETRY_DELAYS = (5, 30, 120, 300, 1800)
OUR_FAULT_SECONDS = 5
NO_SLOT_SECONDS = 5
# All of a round is on its way before the first reply, so a worker starts with few.
FIRST_ROUND = 4
MAX_ROUND = 20
# A text that comes during a round waits for its end.
PACED_ROUND_SECONDS = 3
SLOW_DOWN_SECONDS = 1


class OutboxWorker:
    def __init__(self, platform: Platform, sender: TextSender, loop: asyncio.AbstractEventLoop) -> None:
        self._platform = platform
        self._clock = platform.clock
        self._sender = sender
        self._loop = loop
        self._routes = CarrierRouteStore(platform).cached(ROUTE_SECONDS)
        self._outbox = OutboxStore(platform)
        self._outbound = OutboundStore(platform)
        self._leases = LeaseStore(platform)
        self._slots = WorkerSlots(platform)
        self._waker = Waker(platform)

    def serves(self, name: str) -> bool:
        return is_outbox(name)

    def run(self, name: str) -> None:
        began = self._clock.now()
        lease = self._leases.take_or_notify(name, began + LEASE_SECONDS)
        if lease is None:
            return
        try:
            next_look = self._serve(name, began)
        except Exception:
            report_failure(self._platform.telemetry, "push failed", outbox=name)
            next_look = self._clock.now() + OUR_FAULT_SECONDS
        at_once = next_look is not None and next_look <= self._clock.now()
        wanted = replace(lease.schedule, due=() if at_once or next_look is None else (ceil(next_look),))
        schedule = with_timer(self._platform, name, wanted)
        called = self._leases.release(lease, schedule or wanted)
        if (called or at_once or not schedule) and not self._waker.wake(WakeUp(name)):
            raise Incomplete(f"the next worker of {name} could not be woken")

    def _serve(self, outbox: str, began: float) -> float | None:
        """Returns when the outbox must next be looked at."""
        route = self._route(outbox)
        failing, paced = self._sender.router.breaker(route.id).open, bool(route.max_per_second)
        with self._slots.holding_for(
            route.account_id, began + LEASE_SECONDS, failing=failing, paced=paced
        ) as found:
            if found:
                return self._send_all(outbox, began + SENDING_SECONDS - TIMEOUT_SECONDS)
        self._platform.telemetry.count("WorkersDeferred")
        return self._clock.now() + NO_SLOT_SECONDS * self._platform.rng.uniform(0.2, 1)

    def _send_all(self, outbox: str, last_start: float) -> float | None:
        size = FIRST_ROUND
        while (now := self._clock.now()) < last_start:
            route = self._route(outbox)
            # While it is down, its texts go by other routes, at their pace.
            if route.max_per_second and not self._sender.router.breaker(route.id).open:
                size = min(
                    size, ceil(PACED_ROUND_SECONDS * route.max_per_second / self._outbox.outboxes(route))
                )
            if not (entries := self._outbox.due(outbox, now, size)):
                return self._outbox.next_due(outbox)
            if self._round(entries, last_start):
                size = min(2 * size, MAX_ROUND)
            else:
                # Or a carrier that throttles would be offered the whole backlog, as fast as it can refuse.
                size = ceil(size / 2)
                self._clock.sleep(SLOW_DOWN_SECONDS)
        return now

    def _round(self, entries: Sequence[Entry], last_start: float) -> bool:
        """Says whether none of them was postponed."""
        texts = self._outbox.texts(entries)
        outbounds = self._outbound.get_many(texts)
        owed = [entry for entry in entries if entry.outbound_id in outbounds]

        async def send_all() -> list[Result]:
            sends = (self._send(e, texts[e.outbound_id], outbounds[e.outbound_id], last_start) for e in owed)
            return await asyncio.gather(*sends)

        results = dict(zip(owed, self._loop.run_until_complete(send_all()), strict=True))
        waiting = {
            entry: result for entry, result in results.items() if result.kind not in ("gone", "failed")
        }
        self._outbox.remove([entry for entry in entries if entry not in waiting])
        self._platform.parallel(lambda entry: self._postpone(entry, waiting[entry]), waiting)
        return all(result.kind != "postponed" for result in waiting.values())

    async def _send(self, entry: Entry, queued: QueuedText, outbound: Outbound, last_start: float) -> Result:
        try:
            found = await off_loop(
                self._platform, lambda: [self._routes.get(id_) for id_ in queued.route_ids]
            )
            text = Text(
                outbound.identity,
                queued.body,
                [route for route in found if route and route.send],
                TIMEOUT_SECONDS,
                last_start,
                queued.expires_at,
                queued.has_ttl,
                queued.failover_on_uncertain,
            )
            result = await self._sender.send(text, outbound)
            if result.kind != "refused":
                return result
            # With no route left it gets one more look, in case the cached settings were behind.
            if entry.refusals < (len(RETRY_DELAYS) if text.routes else 1):
                return result._replace(
                    wait_seconds=RETRY_DELAYS[entry.refusals] * self._platform.rng.uniform(0.8, 1)
                )
            await off_loop(self._platform, lambda: self._sender.give_up(outbound.id))
            return result._replace(kind="failed")
        except Exception:
            report_failure(self._platform.telemetry, "text not sent", outbound_id=outbound.id)
            return Result("postponed", wait_seconds=OUR_FAULT_SECONDS)

    def _postpone(self, entry: Entry, result: Result) -> None:
        counted = entry._replace(refusals=entry.refusals + (result.kind == "refused"))
        now = self._clock.now()
        until = now + result.wait_seconds
        self._outbox.postpone(counted, min(until, entry.expires_at) if now < entry.expires_at else until)

    def _route(self, outbox: str) -> CarrierRoute:
        if route := self._routes.get(route_of(outbox)):
            return route
        raise LookupError(f"the Control table does not hold the route of the outbox {outbox}")
