from collections.abc import Iterator
from datetime import datetime
from typing import Annotated

from msgspec import Meta
from msgspec.structs import asdict

from fanlog_service.accounts.model import Caller
from fanlog_service.aws.table import chunks
from fanlog_service.clock import as_datetime
from fanlog_service.errors import NotFound
from fanlog_service.platform import Platform
from fanlog_service.receipts.carrier_route import CarrierRoute, owned
from fanlog_service.receipts.effects import Notice
from fanlog_service.receipts.ledger import CarrierAttempt, CarrierOutcome, Fact, Outbound, Source
from fanlog_service.receipts.receipt import MAX_REFERENCE_CHARS, State
from fanlog_service.receipts.registry import OutboundRegistry
from fanlog_service.receipts.stores.carrier_routes import CarrierRouteStore
from fanlog_service.receipts.stores.outbound import OutboundStore
from fanlog_service.receipts.submits import MAX_PARTS
from fanlog_service.web.model import Id, Label, Model
from fanlog_service.web.paging import PageQuery, paginate
from fanlog_service.web.route import route

# A receipt's fields are trimmed, so a value with space around it could never match.
_Trimmed = Annotated[
    str,
    Meta(
        max_length=MAX_REFERENCE_CHARS,
        pattern=r"^(?![\s\S]*\n)\S(.*\S)?$",
        description="it must be one line, not blank, with no space around it",
    ),
]


class NewOutbound(Model):
    """Several `providerRefs` are the parts of one long message."""

    route_id: Id
    provider_refs: Annotated[list[_Trimmed], Meta(max_length=MAX_PARTS)] | None = None
    recipient: _Trimmed | None = None
    client_ref: Label | None = None


class OutboundPatch(Model):
    provider_refs: Annotated[list[_Trimmed], Meta(min_length=1, max_length=MAX_PARTS)]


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
    def __init__(self, platform: Platform) -> None:
        self._routes = CarrierRouteStore(platform).cached()
        self._outbound = OutboundStore(platform)
        self._registry = OutboundRegistry(platform)

    @route("POST", "/v1/outbound", status=201)
    def register_outbound(self, caller: Caller, body: NewOutbound) -> OutboundView:
        """Register a message that the account sends by itself.

        The same request again gives the same outbound, if it has `providerRefs` or a `clientRef`. A reference
        of another live outbound is a 409.
        """
        found = self._route(caller, body.route_id)
        return _view(
            self._registry.register(found, body.provider_refs or (), body.recipient, body.client_ref)
        )

    @route("PATCH", "/v1/outbound/{outboundId}")
    def update_outbound(self, caller: Caller, outbound_id: str, body: OutboundPatch) -> OutboundView:
        """Give its references to an outbound that was registered before it was sent."""
        found = self._route(caller, self._own(caller, outbound_id).attempt.route_id)
        return _view(self._registry.set_references(found, outbound_id, body.provider_refs))

    @route("GET", "/v1/outbound/{outboundId}")
    def get_outbound(self, caller: Caller, outbound_id: str) -> OutboundRecord:
        """Get an outbound's state, and the ledger that it comes from."""
        outbound = self._own(caller, outbound_id)
        # Facts that landed after the state was read are left for the next call.
        facts = self._outbound.ledger(outbound_id)[: outbound.length]
        ledger = [FactView.of(sequence, fact) for sequence, fact in enumerate(facts, 1)]
        return OutboundRecord(**asdict(_view(outbound)), ledger=ledger)

    @route("GET", "/v1/outbound")
    def list_outbound(self, caller: Caller, query: OutboundQuery) -> OutboundPage:
        """Find the account's outbounds that have a `clientRef`."""
        page = min(query.page_size + 1, 100)

        def entries(after: str | None) -> Iterator[tuple[str, OutboundView]]:
            ids = self._outbound.with_client_ref(caller.account_id, query.client_ref, after, page)
            for some in chunks(ids, page):
                outbounds = self._outbound.get_many(some)
                yield from ((id_, _view(outbounds[id_])) for id_ in some if id_ in outbounds)

        found, token = paginate(query, caller.tokens, f"outbound {query.client_ref}", entries)
        return OutboundPage(outbound=found, next_page_token=token)

    def _route(self, caller: Caller, route_id: str) -> CarrierRoute:
        return owned(self._routes.get(route_id), route_id, caller.account_id)

    def _own(self, caller: Caller, outbound_id: str) -> Outbound:
        outbound = self._outbound.get(outbound_id)
        if outbound is None or outbound.identity.account_id != caller.account_id:
            raise NotFound("outbound", outbound_id)
        return outbound


def _view(outbound: Outbound) -> OutboundView:
    return OutboundView(
        **asdict(Notice.of(outbound)),
        attempts=[HandoverView.of(attempt) for attempt in outbound.attempts],
        created_at=as_datetime(outbound.attempts[0].at),
        updated_at=as_datetime(outbound.updated_at),
    )
