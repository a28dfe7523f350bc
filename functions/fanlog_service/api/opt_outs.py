"""The suppression list, and the inbound texts that feed it."""

from datetime import datetime

from msgspec.structs import asdict

from fanlog_service.accounts.model import Caller
from fanlog_service.api.route import route
from fanlog_service.clock import as_datetime
from fanlog_service.receipts.inbound import InboundText
from fanlog_service.receipts.stores.inbound import Inbound
from fanlog_service.suppressions.model import Source, Suppression
from fanlog_service.usecases.opt_outs import InboundUseCases, SuppressionUseCases
from fanlog_service.web.model import Id, Model
from fanlog_service.web.paging import PageQuery, paginate, scope_of


class SuppressionView(Model):
    """`source` is the account itself, a reply such as STOP, or a carrier's refusal or receipt."""

    number: str
    source: Source
    route_id: str | None
    created_at: datetime

    @classmethod
    def of(cls, entry: Suppression) -> "SuppressionView":
        return cls(entry.number, entry.source, entry.route_id, as_datetime(entry.created_at))


class SuppressionPage(Model):
    suppressions: list[SuppressionView]
    next_page_token: str | None


class InboundView(InboundText, kw_only=True):
    """A text that a person sent to one of the account's routes."""

    inbound_id: str
    received_at: datetime


class InboundQuery(PageQuery):
    route_id: Id | None = None


class InboundPage(Model):
    inbound: list[InboundView]
    next_page_token: str | None


class SuppressionRoutes:
    def __init__(self, suppressions: SuppressionUseCases) -> None:
        self._suppressions = suppressions

    @route("GET", "/v1/suppressions")
    def list_suppressions(self, caller: Caller, query: PageQuery) -> SuppressionPage:
        """List the numbers that no text of this account goes to, in the order of their digits."""
        listing = self._suppressions.list_own(caller, query.page_size)
        return SuppressionPage(*paginate(query, caller.tokens, "suppressions", listing, SuppressionView.of))

    @route("PUT", "/v1/suppressions/{number}")
    def put_suppression(self, caller: Caller, number: str) -> SuppressionView:
        """Suppress a number, given with its country code and with or without +. No START lifts this."""
        return SuppressionView.of(self._suppressions.put(caller, number))

    @route("GET", "/v1/suppressions/{number}")
    def get_suppression(self, caller: Caller, number: str) -> SuppressionView:
        """Get a number's entry. A number that is not suppressed is a 404."""
        return SuppressionView.of(self._suppressions.get(caller, number))

    @route("DELETE", "/v1/suppressions/{number}", status=204)
    def delete_suppression(self, caller: Caller, number: str) -> None:
        """Take a number off the list, if it is there. A carrier's own block is not lifted."""
        self._suppressions.delete(caller, number)


class InboundRoutes:
    def __init__(self, inbound: InboundUseCases) -> None:
        self._inbound = inbound

    @route("GET", "/v1/inbound")
    def list_inbound(self, caller: Caller, query: InboundQuery) -> InboundPage:
        """List the account's inbound texts, newest first.

        With `routeId`, one page searches up to 2,000, so it may be empty and still have a next one.
        """
        listing, scope = self._inbound.list_own(caller, query.route_id), scope_of("inbound", query.route_id)
        return InboundPage(*paginate(query, caller.tokens, scope, listing, _view))

    @route("DELETE", "/v1/inbound/{inboundId}", status=204)
    def delete_inbound(self, caller: Caller, inbound_id: str) -> None:
        """Erase an inbound text. What its keyword did to the suppression list stays."""
        self._inbound.erase(caller, inbound_id)


def _view(inbound: Inbound) -> InboundView:
    return InboundView(
        **asdict(InboundText.of(inbound)), inbound_id=inbound.id, received_at=as_datetime(inbound.at)
    )
