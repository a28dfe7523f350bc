from datetime import datetime

from msgspec import UNSET, UnsetType

from fanlog_service.accounts.model import Caller
from fanlog_service.api.carrier_health import QualityWindow
from fanlog_service.api.route import route
from fanlog_service.clock import DAY, as_datetime
from fanlog_service.receipts.carrier_route import RouteSettings, SendView
from fanlog_service.receipts.correlation import IdBase
from fanlog_service.receipts.providers.adapter import Provider, SignatureMethod
from fanlog_service.usecases.carrier_routes import CarrierRouteInfo, CarrierRouteUseCases, RoutePatch
from fanlog_service.web.model import Model
from fanlog_service.web.paging import PageQuery, paginate


class RouteView(Model):
    """A URL token is a secret, so `receiptUrl` shows one only in the reply that made it, then is null."""

    route_id: str
    name: str
    provider: Provider
    receipt_url: str | None
    signed: bool
    allowlist: tuple[str, ...]
    url_token: bool
    status_topic_id: str | None
    receipt_deadline_seconds: int
    reference_grace_seconds: int
    send: SendView | None
    signature_method: SignatureMethod | None
    submit_id_base: IdBase | None
    receipt_id_base: IdBase | None
    inbound_topic_id: str | None
    outbound_retention_days: int | None
    created_at: datetime
    quality: QualityWindow | UnsetType = UNSET

    @classmethod
    def of(cls, info: CarrierRouteInfo) -> "RouteView":
        shown, settings = info.route, info.route.settings
        return cls(
            route_id=shown.id,
            name=settings.name,
            provider=settings.provider,
            receipt_url=info.receipt_url,
            signed=shown.has_secret,
            allowlist=settings.allowlist,
            url_token=settings.url_token,
            status_topic_id=settings.status_topic_id,
            receipt_deadline_seconds=settings.receipt_deadline_seconds,
            reference_grace_seconds=settings.reference_grace_seconds,
            send=shown.send,
            signature_method=settings.signature_method,
            submit_id_base=settings.submit_id_base,
            receipt_id_base=settings.receipt_id_base,
            inbound_topic_id=settings.inbound_topic_id,
            outbound_retention_days=settings.outbound_retention_days,
            created_at=as_datetime(shown.created_at),
            quality=UNSET if info.last_day is None else QualityWindow.of(DAY, info.last_day),
        )


class RouteQuery(PageQuery):
    expand: bool = False


class RoutePage(Model):
    routes: list[RouteView]
    next_page_token: str | None


class CarrierRoutes:
    def __init__(self, routes: CarrierRouteUseCases) -> None:
        self._routes = routes

    @route("POST", "/v1/routes", status=201)
    def create_route(self, caller: Caller, body: RouteSettings) -> RouteView:
        """Open a URL for one provider's receipts."""
        return RouteView.of(self._routes.create(caller, body))

    @route("GET", "/v1/routes")
    def list_routes(self, caller: Caller, query: RouteQuery) -> RoutePage:
        """List the account's routes. `expand` adds the last day's `quality`, and holds a page to 25."""
        listing, expand = self._routes.list_own(caller), self._routes.with_quality if query.expand else None
        return RoutePage(*paginate(query, caller.tokens, "routes", listing, RouteView.of, expand))

    @route("GET", "/v1/routes/{routeId}")
    def get_route(self, caller: Caller, route_id: str) -> RouteView:
        """Get a route, without its secrets."""
        return RouteView.of(self._routes.get(caller, route_id))

    @route("PATCH", "/v1/routes/{routeId}")
    def update_route(self, caller: Caller, route_id: str, body: RoutePatch) -> RouteView:
        """Change a route.

        Stating `urlToken: true` makes a new token, and so a new `receiptUrl`, unless the route has one.
        """
        return RouteView.of(self._routes.update(caller, route_id, body))

    @route("DELETE", "/v1/routes/{routeId}", status=204)
    def delete_route(self, caller: Caller, route_id: str) -> None:
        """Delete a route, its secrets and its quarantine. Its outbounds stay."""
        self._routes.delete(caller, route_id)
