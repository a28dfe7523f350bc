from collections.abc import Iterator
from typing import Annotated

from msgspec import Meta

from fanlog_service.accounts.model import Caller
from fanlog_service.aws.table import chunks
from fanlog_service.platform import Platform
from fanlog_service.receipts.ledger import Fact, Outbound
from fanlog_service.receipts.receipt import MAX_REFERENCE_CHARS
from fanlog_service.receipts.registry import OutboundRegistry
from fanlog_service.receipts.stores.carrier_routes import CarrierRouteStore
from fanlog_service.receipts.stores.outbound import OutboundStore
from fanlog_service.receipts.submits import MAX_PARTS
from fanlog_service.usecases import rights
from fanlog_service.web.model import Id, Label, Model
from fanlog_service.web.paging import Listing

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


class OutboundUseCases:
    def __init__(self, platform: Platform) -> None:
        self._routes = CarrierRouteStore(platform).cached()
        self._outbound = OutboundStore(platform)
        self._registry = OutboundRegistry(platform)

    def register(self, caller: Caller, new: NewOutbound) -> Outbound:
        route = rights.carrier_route(caller, "write", new.route_id, self._routes.get(new.route_id))
        return self._registry.register(route, new.provider_refs or (), new.recipient, new.client_ref)

    def update(self, caller: Caller, outbound_id: str, patch: OutboundPatch) -> Outbound:
        outbound = rights.outbound(caller, "write", outbound_id, self._outbound.get(outbound_id))
        route_id = outbound.attempt.route_id
        route = rights.carrier_route(caller, "write", route_id, self._routes.get(route_id))
        return self._registry.set_references(route, outbound_id, patch.provider_refs)

    def get(self, caller: Caller, outbound_id: str) -> tuple[Outbound, list[Fact]]:
        outbound = rights.outbound(caller, "read", outbound_id, self._outbound.get(outbound_id))
        # Facts that landed after the state was read are left for the next call.
        return outbound, self._outbound.ledger(outbound_id)[: outbound.length]

    def list_by_client_ref(self, caller: Caller, client_ref: str, page_size: int) -> Listing[Outbound]:
        account = rights.account(caller, "read")
        page = min(page_size + 1, 100)

        def entries(after: str | None) -> Iterator[tuple[str, Outbound]]:
            for ids in chunks(self._outbound.with_client_ref(account.id, client_ref, after, page), page):
                outbounds = self._outbound.get_many(ids)
                yield from ((id_, outbounds[id_]) for id_ in ids if id_ in outbounds)

        return entries
