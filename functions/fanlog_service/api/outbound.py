from datetime import date, datetime

from msgspec import field
from msgspec.structs import asdict

from fanlog_service.accounts.model import Caller
from fanlog_service.api.route import route
from fanlog_service.clock import as_datetime
from fanlog_service.log.model import Moment
from fanlog_service.receipts.effects import Notice
from fanlog_service.receipts.ledger import CarrierAttempt, CarrierOutcome, Fact, Outbound, Source
from fanlog_service.receipts.receipt import State
from fanlog_service.receipts.stores.lookups import Period
from fanlog_service.receipts.stores.report import Row
from fanlog_service.usecases.outbound import NewOutbound, OutboundPatch, OutboundSearch, OutboundUseCases
from fanlog_service.web.model import Id, Label, Model
from fanlog_service.web.paging import PageQuery, paginate, scope_of


class OutboundQuery(PageQuery):
    client_ref: Label | None = None
    recipient: Label | None = None
    route_id: Id | None = None
    since: Moment | None = field(default=None, name="from")
    until: Moment | None = None

    def __post_init__(self) -> None:
        if not (self.client_ref or self.recipient or self.route_id):
            raise ValueError("give a `clientRef`, a `recipient` or a `routeId`")


class ReportQuery(Model):
    since: date = field(name="from")
    until: date


class ReportDay(Model):
    """`country` is null where the recipient is no phone number. What is in `total` alone is still open."""

    date: date
    country: str | None
    total: int
    delivered: int
    failed: int
    unknown: int

    @classmethod
    def of(cls, row: Row) -> "ReportDay":
        return cls(
            row.day, row.country, *(row.counts[name] for name in ("total", "delivered", "failed", "unknown"))
        )


class RouteReport(Model):
    """`complete` is false for a while after an upgrade, until earlier outbounds have been counted."""

    days: list[ReportDay]
    complete: bool


class PartView(Model):
    provider_ref: str
    state: State


class HandoverView(Model):
    route_id: str
    outcome: CarrierOutcome
    provider_refs: list[str]
    parts: list[PartView]
    at: datetime
    deadline: datetime

    @classmethod
    def of(cls, attempt: CarrierAttempt) -> "HandoverView":
        return cls(
            route_id=attempt.route_id,
            outcome=attempt.outcome,
            provider_refs=list(attempt.parts),
            parts=[
                PartView(provider_ref=reference, state=state) for reference, state in attempt.parts.items()
            ],
            at=as_datetime(attempt.at),
            deadline=as_datetime(attempt.deadline),
        )


class FactView(Model):
    """`status` is the source's own word, and `state` what we take it to mean, if anything. `attempt` is 0 for
    a fact about none."""

    sequence: int
    status: str
    state: State | None
    source: Source
    at: datetime
    attempt: int
    provider_ref: str | None
    provider_code: str | None
    reason: str | None

    @classmethod
    def of(cls, sequence: int, fact: Fact) -> "FactView":
        return cls(
            sequence=sequence,
            status=fact.status,
            state=fact.state,
            source=fact.source,
            at=as_datetime(fact.at),
            attempt=fact.attempt,
            provider_ref=fact.references[0] if fact.source == "receipt" else None,
            provider_code=fact.code or None,
            reason=fact.reason or None,
        )


class OutboundView(Notice):
    """An outbound without its ledger."""

    attempts: list[HandoverView]
    created_at: datetime
    updated_at: datetime


class OutboundRecord(OutboundView):
    """The record of truth."""

    ledger: list[FactView]


class OutboundPage(Model):
    """`complete` is false for a while after an upgrade, until earlier outbounds can be found this way."""

    outbound: list[OutboundView]
    next_page_token: str | None
    complete: bool


class OutboundRoutes:
    def __init__(self, outbound: OutboundUseCases) -> None:
        self._outbound = outbound

    @route("POST", "/v1/outbound", status=201)
    def register_outbound(self, caller: Caller, body: NewOutbound) -> OutboundView:
        """Register a message that the account sends by itself.

        The same request again gives the same outbound, if it has `providerRefs` or a `clientRef`. A reference
        of another live outbound is a 409.
        """
        return _view(self._outbound.register(caller, body))

    @route("PATCH", "/v1/outbound/{outboundId}")
    def update_outbound(self, caller: Caller, outbound_id: str, body: OutboundPatch) -> OutboundView:
        """Give its references to an outbound that was registered before it was sent."""
        return _view(self._outbound.update(caller, outbound_id, body))

    @route("GET", "/v1/outbound/{outboundId}")
    def get_outbound(self, caller: Caller, outbound_id: str) -> OutboundRecord:
        """Get an outbound's state, and the ledger that it comes from."""
        outbound, facts = self._outbound.get(caller, outbound_id)
        ledger = [FactView.of(sequence, fact) for sequence, fact in enumerate(facts, 1)]
        return OutboundRecord(**asdict(_view(outbound)), ledger=ledger)

    @route("GET", "/v1/outbound")
    def list_outbound(self, caller: Caller, query: OutboundQuery) -> OutboundPage:
        """Find the account's outbounds by `clientRef`, `recipient` or `routeId`, or by several together.

        `from` and `until`, which is exclusive, bound when they were created. Without a `clientRef`,
        the newest come first.
        """
        period = Period(*(moment.timestamp() if moment else None for moment in (query.since, query.until)))
        search = OutboundSearch(query.client_ref, query.recipient, query.route_id, period)
        complete = bool(search.client_ref) or self._outbound.covers_earlier_outbounds()
        listing = self._outbound.find(caller, search, query.page_size)
        scope = scope_of(f"outbound {query.client_ref}", query.recipient, query.route_id, *period)
        return OutboundPage(*paginate(query, caller.tokens, scope, listing, _view), complete)

    @route("DELETE", "/v1/outbound/{outboundId}", status=204)
    def delete_outbound(self, caller: Caller, outbound_id: str) -> None:
        """Erase an outbound and its ledger. A text that is still queued is not sent."""
        self._outbound.erase(caller, outbound_id)

    @route("GET", "/v1/routes/{routeId}/report")
    def get_route_report(self, caller: Caller, route_id: str, query: ReportQuery) -> RouteReport:
        """Count a route's outbounds by the UTC day of their creation, and by their recipient's country.

        `from` and `until` are both included, and may span 366 days.
        """
        complete = self._outbound.covers_earlier_outbounds()
        rows = self._outbound.get_report(caller, route_id, query.since, query.until)
        return RouteReport(list(map(ReportDay.of, rows)), complete)


def _view(outbound: Outbound) -> OutboundView:
    return OutboundView(
        **asdict(Notice.of(outbound)),
        attempts=[HandoverView.of(attempt) for attempt in outbound.attempts],
        created_at=as_datetime(outbound.created_at),
        updated_at=as_datetime(outbound.updated_at),
    )
