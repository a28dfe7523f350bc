"""Carrier receipts: routes, outbound messages, quarantine, quality and reports."""

from collections.abc import Iterator, Sequence
from datetime import UTC, date, datetime

from msgspec import UNSET, UnsetType

from fanlog.client.jobs import StartedJob
from fanlog.client.receipt_records import Outbound, QuarantinedReceipt, Route, RouteQuality, RouteReport
from fanlog.client.session import Capability, Page, flag, route
from fanlog.records import Json, Order, changes, stated, time_json


class _OutboundPage(Page, frozen=True):
    outbound: list[Outbound]
    complete: bool = True


class OutboundListing(Iterator[Outbound]):
    """A lazy iterator. `complete` turns false once a page says that some outbounds may be missing, as it does
    for a while after an upgrade of the stack."""

    def __init__(self, pages: Iterator[_OutboundPage]) -> None:
        self.complete = True
        self._outbounds = self._read(pages)

    def __next__(self) -> Outbound:
        return next(self._outbounds)

    def _read(self, pages: Iterator[_OutboundPage]) -> Iterator[Outbound]:
        for page in pages:
            self.complete = self.complete and page.complete
            yield from page.outbound


class Receipts(Capability):
    def create_route(
        self,
        name: str,
        provider: str,
        *,
        secret: str | None = None,
        allowlist: Sequence[str] | None = None,
        url_token: bool | None = None,
        status_topic_id: str | None = None,
        receipt_deadline_seconds: int | None = None,
        send: Json | None = None,
        inbound_topic_id: str | None = None,
        outbound_retention_days: int | None = None,
        settings: Json | None = None,
    ) -> Route:
        """Open a URL for one provider's receipts. `settings` are that provider's own fields."""
        body = stated(
            name=name,
            provider=provider,
            secret=secret,
            allowlist=allowlist,
            urlToken=url_token,
            statusTopicId=status_topic_id,
            receiptDeadlineSeconds=receipt_deadline_seconds,
            send=send,
            inboundTopicId=inbound_topic_id,
            outboundRetentionDays=outbound_retention_days,
        )
        body = {**(settings or {}), **body}
        return self._session.call("POST", route("routes"), Route, body, repeatable=False)

    def get_route(self, route_id: str) -> Route:
        return self._session.get(route("routes", route_id), Route)

    def list_routes(self, *, expand: bool = False, page_size: int | None = None) -> Iterator[Route]:
        return self._session.pages(route("routes"), "routes", Route, expand=flag(expand), pageSize=page_size)

    def update_route(
        self,
        route_id: str,
        *,
        secret: str | UnsetType | None = UNSET,
        allowlist: Sequence[str] | UnsetType | None = UNSET,
        url_token: bool | UnsetType = UNSET,
        status_topic_id: str | UnsetType | None = UNSET,
        receipt_deadline_seconds: int | UnsetType | None = UNSET,
        send: Json | UnsetType | None = UNSET,
        inbound_topic_id: str | UnsetType | None = UNSET,
        outbound_retention_days: int | UnsetType | None = UNSET,
        settings: Json | None = None,
    ) -> Route:
        """Merge in the stated fields; None clears one."""
        body = changes(
            secret=secret,
            allowlist=allowlist,
            urlToken=url_token,
            statusTopicId=status_topic_id,
            receiptDeadlineSeconds=receipt_deadline_seconds,
            send=send,
            inboundTopicId=inbound_topic_id,
            outboundRetentionDays=outbound_retention_days,
        )
        return self._session.call("PATCH", route("routes", route_id), Route, {**(settings or {}), **body})

    def delete_route(self, route_id: str) -> None:
        self._session.delete(route("routes", route_id))

    def get_route_quality(self, route_id: str) -> RouteQuality:
        return self._session.get(route("routes", route_id, "quality"), RouteQuality)

    def get_route_report(self, route_id: str, since: date, until: date) -> RouteReport:
        """Count a route's outbounds by UTC day and by country. Both days are included."""
        period = {"from": _utc_day(since), "until": _utc_day(until)}
        return self._session.get(route("routes", route_id, "report"), RouteReport, **period)

    def list_quarantine(
        self,
        route_id: str,
        *,
        order: Order | None = None,
        search: str | None = None,
        page_size: int | None = None,
    ) -> Iterator[QuarantinedReceipt]:
        """The raw receipts that could not be applied, each with its `reason`.

        `search` is any part of the provider's reference, in any case.
        """
        path = route("routes", route_id, "quarantine")
        return self._session.pages(
            path, "receipts", QuarantinedReceipt, order=order, search=search, pageSize=page_size
        )

    def count_quarantine(self, route_id: str) -> int:
        return self._session.count(route("routes", route_id, "quarantine", "count"))

    def retry_quarantine(self, route_id: str) -> StartedJob:
        path = route("routes", route_id, "quarantine", "retry")
        return self._session.call("POST", path, StartedJob, {}, repeatable=False)

    def register_outbound(
        self,
        route_id: str,
        *,
        provider_refs: Sequence[str] | None = None,
        recipient: str | None = None,
        client_ref: str | None = None,
    ) -> Outbound:
        """Register a message that you send yourself, so that its receipts find it."""
        body = stated(routeId=route_id, providerRefs=provider_refs, recipient=recipient, clientRef=client_ref)
        # The service knows a repeat by its references.
        repeatable = bool(provider_refs or client_ref)
        return self._session.call("POST", route("outbound"), Outbound, body, repeatable=repeatable)

    def set_provider_refs(self, outbound_id: str, provider_refs: Sequence[str]) -> Outbound:
        """Add the provider's references to an outbound that was registered before it was sent."""
        body = {"providerRefs": provider_refs}
        return self._session.call("PATCH", route("outbound", outbound_id), Outbound, body)

    def get_outbound(self, outbound_id: str) -> Outbound:
        return self._session.get(route("outbound", outbound_id), Outbound)

    def list_outbound(
        self,
        client_ref: str | None = None,
        *,
        recipient: str | None = None,
        route_id: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
        page_size: int | None = None,
    ) -> OutboundListing:
        """Find outbounds by `client_ref`, `recipient` or `route_id`, or by several together.

        `since` and `until`, which is exclusive, bound when they were created. Without a `client_ref`, the
        newest come first.
        """
        query = {
            "clientRef": client_ref,
            "recipient": recipient,
            "routeId": route_id,
            "from": time_json(since),
            "until": time_json(until),
            "pageSize": page_size,
        }
        return OutboundListing(self._session.whole_pages(route("outbound"), _OutboundPage, **query))

    def delete_outbound(self, outbound_id: str) -> None:
        """Erase an outbound and its ledger. A text that is still queued is not sent."""
        self._session.delete(route("outbound", outbound_id))


def _utc_day(day: date) -> date:
    """A datetime is a date too, and its own day may not be UTC's."""
    if not isinstance(day, datetime):
        return day
    if day.tzinfo is None:
        raise ValueError(f"{day} has no time zone, so it could be on any of several days")
    return day.astimezone(UTC).date()
