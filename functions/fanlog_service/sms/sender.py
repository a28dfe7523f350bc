"""The one path by which a text reaches a carrier.

Each submit is written down before it is made, so none can be made twice.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from fanlog_service import phones
from fanlog_service.aws.table import ConditionFailed
from fanlog_service.delivery.blocking import off_loop, pause_until
from fanlog_service.delivery.http import NoReply, Poster
from fanlog_service.platform import Platform
from fanlog_service.receipts.carrier_route import CarrierRoute
from fanlog_service.receipts.correlation import attempt_id
from fanlog_service.receipts.inbound import InboundRecorder
from fanlog_service.receipts.ledger import Fact, Identity, Outbound, queued_fact
from fanlog_service.receipts.receipt import TERMINAL
from fanlog_service.receipts.registry import OutboundRegistry
from fanlog_service.receipts.stores.carrier_routes import CarrierRouteStore
from fanlog_service.receipts.stores.outbound import OutboundStore
from fanlog_service.receipts.submits import CARRIERS, Sms, Submit, SubmitResult, read_reply
from fanlog_service.sms.pace import LEAD_SECONDS, RoutePace
from fanlog_service.sms.routing import Router
from fanlog_service.suppressions.store import SuppressionStore
from fanlog_service.topology import OUTBOUND_TABLE, PUSH

MAX_ATTEMPTS = 30
# Each is two facts in the ledger. Further ones count as refusals.
MAX_THROTTLES = 200
LONGEST_THROTTLE_SECONDS = 30
LONGEST_TURN_SECONDS = 5
# Further ahead than a broadcast can reserve, so that a sign-in code finds a turn behind one.
LONGEST_TURN_WITH_TTL_SECONDS = 10
# For which a route's settings are used without being read again.
ROUTE_SECONDS = 2

Obstacle = Literal["suppressed", "expired", "countryNotAllowed"]

_EXPLANATIONS: dict[Obstacle, str] = {
    "suppressed": "the number is on the account's suppression list",
    "expired": "it is past its ttlSeconds",
    "countryNotAllowed": "the number's country is not in any route's send.countries",
}
_NO_ROUTE = "none of routeIds can send: each is deleted, has no `send`, or reports to this topic"


class Text(NamedTuple):
    identity: Identity
    body: str
    routes: Sequence[CarrierRoute]
    """Those that can still send, in the sender's order."""
    timeout_seconds: float
    last_start: float
    """No submit is started after this, for lack of time in the invocation."""
    expires_at: float | None = None
    has_ttl: bool = False
    """Whether its sender chose that time. Only then is the carrier told of it."""
    failover_on_uncertain: bool = False

    @property
    def recipient(self) -> str:
        return self.identity.recipient or ""


class Result(NamedTuple):
    kind: Literal["gone", "failed", "refused", "held", "postponed"]
    """A carrier has it or may have it; it must not be sent; each route that was tried refused it; every
    route is down; or it was no attempt, and has only to wait."""
    detail: str = ""
    wait_seconds: float = 0


class _Opened(NamedTuple):
    """An attempt that is written down and not yet made."""

    submit: Submit
    throttles: int


class TextSender:
    def __init__(self, platform: Platform, poster: Poster) -> None:
        self.router = Router(platform)
        self._platform = platform
        self._clock = platform.clock
        self._poster = poster
        self._retrying = platform.table(OUTBOUND_TABLE).retrying
        self._routes = CarrierRouteStore(platform)
        self._outbound = OutboundStore(platform)
        self._registry = OutboundRegistry(platform)
        self._suppressions = SuppressionStore(platform)
        self._inbound = InboundRecorder(platform)
        self._pace = RoutePace(platform)

    async def send(self, text: Text, outbound: Outbound | None) -> Result:
        """One round of the routes. `outbound` is None for a subscription's text that has no record yet."""
        try:
            routes = await off_loop(self._platform, lambda: self._plan(text, outbound))
            return routes if isinstance(routes, Result) else await self._try_each(text, outbound, routes)
        except ConditionFailed:
            return Result("postponed", "its outbound changed meanwhile", 1)

    def give_up(self, outbound_id: str) -> Outbound | None:
        """End a text that every route has refused, with the last one's words."""

        def attempt() -> Outbound | None:
            outbound = self._outbound.get(outbound_id)
            if outbound is None or outbound.state in TERMINAL or outbound.gone:
                return outbound
            now, last = self._clock.now(), self._outbound.ledger(outbound_id)[-1]
            reason = last.reason if outbound.attempts else "noRoute"
            fact = Fact("submit", "failed", now, last.attempt, "failed", code=last.code, reason=reason)
            return self._outbound.append(outbound, [fact])

        return self._retrying(attempt)

    def _plan(self, text: Text, outbound: Outbound | None) -> Result | Sequence[CarrierRoute]:
        """The routes to try in order, or why there are none."""
        if outbound and (result := self._already_decided(text, outbound)):
            return result
        if self._has_expired(text):
            return self._fail(text, outbound, "expired")
        country = phones.country_of(text.recipient)
        tried = {attempt.route_id for attempt in outbound.gone} if outbound else set()
        routes = [route for route in text.routes if route.serves(country) and route.id not in tried]
        if outbound and tried and not routes:
            return _gone(outbound)
        if not routes and text.routes:
            return self._fail(text, outbound, "countryNotAllowed")
        if not routes:
            return Result("refused", _NO_ROUTE)
        # `_open` asks again. Asking now keeps a text that cannot go from taking a probe or a turn.
        if any(route.max_per_second or self.router.breaker(route.id).open for route in routes) and (
            obstacle := self._obstacle(text)
        ):
            return self._fail(text, outbound, obstacle)
        if order := self.router.order(routes):
            return order
        probe_at = min(self.router.breaker(route.id).probe_at for route in routes)
        return Result("held", "every route is down, so it was not submitted", probe_at - self._clock.now())

    def _already_decided(self, text: Text, outbound: Outbound) -> Result | None:
        number = len(outbound.attempts)
        if number and (last := outbound.attempts[-1]).outcome == "submitting":
            if (left := last.at + PUSH.timeout_seconds - self._clock.now()) > 0:
                # It may yet be refused, and then the text is still owed.
                return Result("postponed", "an earlier submit has not been answered yet", left)
            if route := self._routes.get(last.route_id):
                lost = SubmitResult("uncertain", reason="the carrier's reply was never recorded")
                outbound = self._registry.record_reply(route, outbound.id, number, lost) or outbound
            if text.failover_on_uncertain:
                return Result("postponed", "an earlier submit is uncertain")
        ended = outbound.state in TERMINAL or outbound.abandoned or outbound.next_attempt > MAX_ATTEMPTS
        if outbound.gone:
            unsure = all(attempt.outcome == "uncertain" for attempt in outbound.gone)
            return None if unsure and text.failover_on_uncertain and not ended else _gone(outbound)
        if ended:
            self.give_up(outbound.id)
            return Result("failed", "it has ended unsent")
        return None

    async def _try_each(
        self, text: Text, outbound: Outbound | None, routes: Sequence[CarrierRoute]
    ) -> Result:
        number = outbound.next_attempt if outbound else 1
        result = Result("postponed", "the invocation ran out of time")
        for route in routes:
            if self._clock.now() > text.last_start:
                break
            tried = await self._try(text, outbound, route, number)
            if isinstance(tried, Result):
                return tried
            outbound, reply = tried
            said = f"{route.id} refused it: {reply.code} {reply.reason}".replace("  ", " ")
            if reply.outcome == "refused" and reply.fails:
                return Result("failed", said)
            if any(a.outcome == "accepted" or not text.failover_on_uncertain for a in outbound.gone):
                return _gone(outbound)
            if reply.throttled:
                result = Result(
                    "postponed", said, min(1.5 ** (outbound.throttles - 1), LONGEST_THROTTLE_SECONDS)
                )
            elif reply.outcome == "refused" and not result.wait_seconds:
                result = Result("refused", said)
            number += 1
        return result

    async def _try(
        self, text: Text, outbound: Outbound | None, route: CarrierRoute, number: int
    ) -> Result | tuple[Outbound, SubmitResult]:
        ahead = LONGEST_TURN_WITH_TTL_SECONDS if text.has_ttl else LONGEST_TURN_SECONDS
        latest = min(self._clock.now() + ahead, text.last_start)
        turn = await off_loop(self._platform, lambda: self._pace.reserve(route, latest))
        if turn is None:
            return Result("postponed", f"{route.id} is at its send.maxPerSecond", LONGEST_TURN_SECONDS)
        await pause_until(self._platform, turn - LEAD_SECONDS)
        opened = await off_loop(self._platform, lambda: self._open(text, outbound, route, number))
        if isinstance(opened, Result):
            return opened
        await pause_until(self._platform, turn)
        started = self._clock.now()
        try:
            answer = await self._poster.post(*opened.submit, text.timeout_seconds)
            reply = read_reply(route.provider, answer.status, answer.body)
        except NoReply as error:
            reply = SubmitResult(
                "uncertain" if error.sent else "refused", reason=str(error), timed_out=error.timed_out
            )
        if opened.throttles >= MAX_THROTTLES:
            reply = reply._replace(throttled=False)
        recorded = await off_loop(self._platform, lambda: self._record(text, route, number, reply, started))
        return (recorded, reply) if recorded else Result("gone", "its outbound was erased")

    def _open(
        self, text: Text, before: Outbound | None, route: CarrierRoute, number: int
    ) -> _Opened | Result:
        # All that could fail is done first, because a written attempt is taken to have been made.
        secrets = self._routes.secrets(route)
        if obstacle := self._obstacle(text):
            return self._fail(text, before, obstacle)
        now, url = self._clock.now(), route.url(self._platform.settings.public_url, secrets.url_token)
        seconds_left = text.expires_at - now if text.expires_at and text.has_ttl else None
        sms = Sms(text.recipient, text.body, attempt_id(text.identity.outbound_id, number), url, seconds_left)
        submit = CARRIERS[route.provider].submit(sms, secrets.sender)
        fact = Fact(
            "submit",
            "submitted",
            now,
            number,
            outcome="submitting",
            route_id=route.id,
            deadline=now + route.settings.receipt_deadline_seconds,
            identity=None if before else text.identity,
        )
        return _Opened(submit, self._outbound.append(before, [fact]).throttles)

    def _obstacle(self, text: Text) -> Obstacle | None:
        """If the list cannot be read this raises, and the text waits."""
        if self._suppressions.get(text.identity.account_id, phones.canonical(text.recipient) or ""):
            return "suppressed"
        return "expired" if self._has_expired(text) else None

    def _has_expired(self, text: Text) -> bool:
        return text.expires_at is not None and self._clock.now() >= text.expires_at

    def _record(
        self, text: Text, route: CarrierRoute, number: int, reply: SubmitResult, started: float
    ) -> Outbound | None:
        outbound_id = text.identity.outbound_id
        self.router.observe(route.id, reply, started)
        try:
            if reply.opted_out:
                self._inbound.record_opt_out(route, text.recipient, started, attempt_id(outbound_id, number))
        finally:
            recorded = self._registry.record_reply(route, outbound_id, number, reply)
        if recorded is None:
            self._registry.claim_for_erased(route, text.identity, number, reply.references)
        return recorded

    def _fail(self, text: Text, outbound: Outbound | None, obstacle: Obstacle) -> Result:
        now = self._clock.now()
        facts = [] if outbound else [queued_fact(text.identity, text.routes[0].id, now)]
        self._outbound.append(outbound, [*facts, Fact("submit", "failed", now, 0, "failed", reason=obstacle)])
        self._platform.telemetry.count("TextsNotSent")
        return Result("failed", _EXPLANATIONS[obstacle])


def _gone(outbound: Outbound) -> Result:
    return Result("gone", f"{outbound.gone[-1].outcome}: {outbound.id}")
