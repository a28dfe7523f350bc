"""How a route is doing: its quarantine and its quality."""

from base64 import b64encode
from datetime import datetime
from typing import Literal

from fanlog_service.accounts.model import Caller
from fanlog_service.api.jobs import JobStarted
from fanlog_service.api.route import route
from fanlog_service.clock import as_datetime
from fanlog_service.receipts.correlation import QuarantineReason
from fanlog_service.receipts.quality import Tally, concluded, rate, seconds_to_delivery
from fanlog_service.receipts.stores.quarantine import Quarantined
from fanlog_service.sms.breaker import Breaker
from fanlog_service.usecases.carrier_routes import CarrierRouteUseCases
from fanlog_service.web.model import Model, SearchText
from fanlog_service.web.paging import Count, CountQuery, Order, PageQuery, count, paginate, scope_of


class QuarantinedReceipt(Model):
    """`raw` is base64 only where the bytes are not UTF-8. Of a body over 64 KB, it is one `piece`."""

    receipt_id: str
    reason: QuarantineReason
    received_at: datetime
    provider_ref: str | None
    status: str | None
    raw: str
    raw_encoding: Literal["base64"] | None
    piece: int
    pieces: int

    @classmethod
    def of(cls, entry: Quarantined) -> "QuarantinedReceipt":
        receipt = entry.admitted.receipt
        text = receipt.raw.decode(errors="replace")
        is_text = text.encode() == receipt.raw
        piece, pieces = receipt.piece or (1, 1)
        return cls(
            receipt_id=f"rcp_{entry.id}",
            reason=entry.reason,
            received_at=as_datetime(entry.admitted.at),
            provider_ref=receipt.reference or None,
            status=receipt.status or None,
            raw=text if is_text else b64encode(receipt.raw).decode(),
            raw_encoding=None if is_text else "base64",
            piece=piece,
            pieces=pieces,
        )


class QuarantineQuery(PageQuery):
    order: Order = "oldest"
    search: SearchText = ""


class QuarantinePage(Model):
    receipts: list[QuarantinedReceipt]
    next_page_token: str | None


class TimeToDelivery(Model):
    """Seconds within which half, and 95%, of deliveries were reported, rounded up to a step."""

    p50: int | None
    p95: int | None


class QualityWindow(Model):
    """Attempts count by how they first ended in the window, and a repeated receipt counts once.

    `deliveryRate` and `unknownRate` are shares of `concluded`, and `quarantineRate` of `receipts`. A rate of
    nothing is null. A `throttled` submit is no attempt, and is not among the `concluded`.
    """

    seconds: int
    delivered: int
    failed: int
    unknown: int
    refused: int
    uncertain: int
    throttled: int
    concluded: int
    receipts: int
    quarantined: int
    delivery_rate: float | None
    unknown_rate: float | None
    quarantine_rate: float | None
    time_to_delivery_seconds: TimeToDelivery

    @classmethod
    def of(cls, seconds: int, tally: Tally) -> "QualityWindow":
        return cls(
            seconds=seconds,
            delivered=tally["delivered"],
            failed=tally["failed"],
            unknown=tally["unknown"],
            refused=tally["refused"],
            uncertain=tally["uncertain"],
            throttled=tally["throttled"],
            concluded=concluded(tally),
            receipts=tally["receipts"],
            quarantined=tally["quarantined"],
            delivery_rate=rate(tally["delivered"], concluded(tally)),
            unknown_rate=rate(tally["unknown"], concluded(tally)),
            quarantine_rate=rate(tally["quarantined"], tally["receipts"]),
            time_to_delivery_seconds=TimeToDelivery(
                p50=seconds_to_delivery(tally, 0.5), p95=seconds_to_delivery(tally, 0.95)
            ),
        )


class BreakerView(Model):
    """While it is `open`, texts go to other routes, and one probes this route from `nextProbeAt`."""

    state: Literal["closed", "open"]
    next_probe_at: datetime | None

    @classmethod
    def of(cls, breaker: Breaker) -> "BreakerView":
        return cls("open", as_datetime(breaker.probe_at)) if breaker.open else cls("closed", None)


class RouteQuality(Model):
    route_id: str
    windows: list[QualityWindow]
    breaker: BreakerView


class CarrierHealthRoutes:
    def __init__(self, routes: CarrierRouteUseCases) -> None:
        self._routes = routes

    @route("GET", "/v1/routes/{routeId}/quarantine")
    def list_quarantine(self, caller: Caller, route_id: str, query: QuarantineQuery) -> QuarantinePage:
        """List the receipts that could not be applied, by default oldest first.

        `search` is any part of the provider's reference, or of a receipt that has none, in any case. One
        page searches up to 2,000 receipts, so it may be empty and still have a next one.
        """
        search, newest = query.search.strip(), query.order == "newest"
        listing = self._routes.list_quarantine(caller, route_id, search, newest)
        scope = scope_of(f"quarantine {route_id}", search, newest)
        return QuarantinePage(*paginate(query, caller.tokens, scope, listing, QuarantinedReceipt.of))

    @route("GET", "/v1/routes/{routeId}/quarantine/count")
    def count_quarantine(self, caller: Caller, route_id: str, query: CountQuery) -> Count:
        """Count the receipts in quarantine, up to 2,000 in a call."""
        listing = self._routes.list_quarantine_positions(caller, route_id)
        return count(query, caller.tokens, f"quarantine {route_id}", listing)

    @route("POST", "/v1/routes/{routeId}/quarantine/retry", status=202)
    def retry_quarantine(self, caller: Caller, route_id: str) -> JobStarted:
        """Correlate the quarantine again, by the route's present settings.

        The job's `processed` counts the receipts released, and `skipped` those that stay.
        """
        return JobStarted(self._routes.retry_quarantine(caller, route_id))

    @route("GET", "/v1/routes/{routeId}/quality")
    def get_route_quality(self, caller: Caller, route_id: str) -> RouteQuality:
        """Get a route's breaker, and its rates and speed over the last five minutes, hour and day."""
        windows = self._routes.quality(caller, route_id).items()
        breaker = BreakerView.of(self._routes.get_breaker(caller, route_id))
        return RouteQuality(route_id, [QualityWindow.of(*window) for window in windows], breaker)
