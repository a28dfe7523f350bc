from datetime import datetime

from msgspec.structs import asdict

from fanlog_service.accounts.model import Caller
from fanlog_service.api.route import route
from fanlog_service.clock import as_datetime
from fanlog_service.receipts.effects import Notice
from fanlog_service.receipts.ledger import CarrierAttempt, CarrierOutcome, Fact, Outbound, Source
from fanlog_service.receipts.receipt import State
from fanlog_service.usecases.outbound import NewOutbound, OutboundPatch, OutboundUseCases
from fanlog_service.web.model import Label, Model
from fanlog_service.web.paging import PageQuery, paginate


class OutboundQuery(PageQuery, kw_only=True):
    client_ref: Label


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
    """`status` is the source's own word, and `state` what we take it to mean, if anything."""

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
    outbound: list[OutboundView]
    next_page_token: str | None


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
        """Find the account's outbounds that have a `clientRef`."""
        listing = self._outbound.list_by_client_ref(caller, query.client_ref, query.page_size)
        return OutboundPage(*paginate(query, caller.tokens, f"outbound {query.client_ref}", listing, _view))


def _view(outbound: Outbound) -> OutboundView:
    return OutboundView(
        **asdict(Notice.of(outbound)),
        attempts=[HandoverView.of(attempt) for attempt in outbound.attempts],
        created_at=as_datetime(outbound.attempts[0].at),
        updated_at=as_datetime(outbound.updated_at),
    )
