from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Annotated

from msgspec import Meta

from fanlog_service import phones
from fanlog_service.accounts.model import Caller
from fanlog_service.aws.table import chunks
from fanlog_service.errors import Invalid
from fanlog_service.platform import Platform
from fanlog_service.receipts.backfill import Backfill
from fanlog_service.receipts.erasure import Eraser
from fanlog_service.receipts.ledger import Fact, Outbound
from fanlog_service.receipts.receipt import MAX_REFERENCE_CHARS
from fanlog_service.receipts.registry import OutboundRegistry
from fanlog_service.receipts.stores.carrier_routes import CarrierRouteStore
from fanlog_service.receipts.stores.lookups import Found, OutboundLookups, Period, addressee
from fanlog_service.receipts.stores.outbound import OutboundStore
from fanlog_service.receipts.stores.report import ReportStore, Row
from fanlog_service.receipts.submits import MAX_PARTS
from fanlog_service.usecases import rights
from fanlog_service.web.model import Id, Label, Model
from fanlog_service.web.paging import Listing

MAX_REPORT_DAYS = 366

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


@dataclass(frozen=True)
class OutboundSearch:
    client_ref: str | None
    recipient: str | None
    route_id: str | None
    period: Period

    @cached_property
    def addressees(self) -> set[str]:
        """A registered outbound has its recipient as it was written, and a text of ours without a trunk 0."""
        typed = self.recipient or ""
        return {addressee(typed), addressee(phones.canonical(typed) or typed)}

    def matches(self, outbound: Outbound) -> bool:
        recipient = outbound.identity.recipient or ""
        return (
            self.route_id in (None, outbound.route_id)
            and (not self.recipient or addressee(recipient) in self.addressees)
            and self.period.includes(outbound.created_at)
        )


class OutboundUseCases:
    def __init__(self, platform: Platform) -> None:
        self._routes = CarrierRouteStore(platform).cached()
        self._outbound = OutboundStore(platform)
        self._registry = OutboundRegistry(platform)
        self._lookups = OutboundLookups(platform)
        self._report = ReportStore(platform)
        self._eraser = Eraser(platform)
        self._backfill = Backfill(platform)

    def register(self, caller: Caller, new: NewOutbound) -> Outbound:
        route = rights.carrier_route(caller, "write", new.route_id, self._routes.get(new.route_id))
        return self._registry.register(route, new.provider_refs or (), new.recipient, new.client_ref)

    def update(self, caller: Caller, outbound_id: str, patch: OutboundPatch) -> Outbound:
        outbound = rights.outbound(caller, "write", outbound_id, self._outbound.get(outbound_id))
        route_id = outbound.route_id
        route = rights.carrier_route(caller, "write", route_id, self._routes.get(route_id))
        return self._registry.set_references(route, outbound_id, patch.provider_refs)

    def get(self, caller: Caller, outbound_id: str) -> tuple[Outbound, list[Fact]]:
        outbound = rights.outbound(caller, "read", outbound_id, self._outbound.get(outbound_id))
        # Facts that landed after the state was read are left for the next call.
        return outbound, self._outbound.ledger(outbound_id)[: outbound.length]

    def erase(self, caller: Caller, outbound_id: str) -> None:
        rights.outbound(caller, "write", outbound_id, self._outbound.get(outbound_id))
        self._eraser.erase(outbound_id)

    def find(self, caller: Caller, search: OutboundSearch, page_size: int) -> Listing[Outbound]:
        """By the narrowest lookup that the search names. The rest of it filters."""
        account_id = rights.account(caller, "read").id
        page = min(page_size + 1, 100)
        if None not in search.period and search.period.between[1] < search.period.between[0]:
            raise Invalid("until: it is before `from`")
        if search.route_id:
            rights.carrier_route(
                caller, "read", search.route_id, self._routes.get(search.route_id), or_deleted=True
            )

        def found(after: str | None) -> Iterator[Found]:
            if search.client_ref:
                return self._lookups.with_client_ref(account_id, search.client_ref, after, page)
            if search.recipient:
                return self._lookups.to_recipient(account_id, search.addressees, search.period, after, page)
            return self._lookups.on_route(search.route_id or "", search.period, after, page)

        def entries(after: str | None) -> Iterator[tuple[str, Outbound | None]]:
            for some in chunks(found(after), page):
                outbounds = self._outbound.get_many(each.outbound_id for each in some)
                for outbound_id, position in some:
                    outbound = outbounds.get(outbound_id)
                    yield position, outbound if outbound and search.matches(outbound) else None

        return entries

    def get_report(self, caller: Caller, route_id: str, first: date, last: date) -> list[Row]:
        rights.carrier_route(caller, "read", route_id, self._routes.get(route_id), or_deleted=True)
        if last < first:
            raise Invalid("until: it is before `from`")
        if (last - first).days >= MAX_REPORT_DAYS:
            raise Invalid(f"until: a report covers at most {MAX_REPORT_DAYS} days")
        return self._report.rows(route_id, first, last)

    def covers_earlier_outbounds(self) -> bool:
        """Whether the report, and the lookups by recipient and route, have what an earlier release stored."""
        return self._backfill.is_complete()
