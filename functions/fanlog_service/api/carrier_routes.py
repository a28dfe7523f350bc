from collections.abc import Iterator
from datetime import datetime
from typing import Any

from msgspec import UNSET, UnsetType
from msgspec.structs import fields, replace

from fanlog_service.accounts.model import Caller
from fanlog_service.clock import as_datetime
from fanlog_service.errors import Invalid, NotFound
from fanlog_service.ids import new_id, random_hex
from fanlog_service.jobs.store import JobStore
from fanlog_service.platform import Platform
from fanlog_service.receipts.carrier_route import CarrierRoute, RouteSettings, SendView, check_settings
from fanlog_service.receipts.correlation import IdBase
from fanlog_service.receipts.providers import ADAPTERS
from fanlog_service.receipts.providers.adapter import Provider, SignatureMethod
from fanlog_service.receipts.quarantine_jobs import RemoveQuarantine
from fanlog_service.receipts.sending import SendingRules
from fanlog_service.receipts.stores.carrier_routes import CarrierRouteStore
from fanlog_service.subscriptions.endpoints import check_url
from fanlog_service.topics.store import TopicStore
from fanlog_service.topology import CONTROL_TABLE
from fanlog_service.web.model import JsonObject, Model
from fanlog_service.web.paging import PageQuery, paginate
from fanlog_service.web.patch import patched
from fanlog_service.web.route import route


class RoutePatch(Model):
    """A JSON merge patch of any setting but `provider`."""

    name: str | UnsetType = UNSET
    secret: str | UnsetType | None = UNSET
    allowlist: list[str] | UnsetType | None = UNSET
    url_token: bool | UnsetType | None = UNSET
    status_topic_id: str | UnsetType | None = UNSET
    receipt_deadline_seconds: int | UnsetType | None = UNSET
    reference_grace_seconds: int | UnsetType | None = UNSET
    send: JsonObject | UnsetType | None = UNSET
    signature_method: SignatureMethod | UnsetType | None = UNSET
    verify_token: str | UnsetType | None = UNSET
    submit_id_base: IdBase | UnsetType | None = UNSET
    receipt_id_base: IdBase | UnsetType | None = UNSET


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
    created_at: datetime


class RoutePage(Model):
    routes: list[RouteView]
    next_page_token: str | None


class RouteRoutes:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._retrying = platform.table(CONTROL_TABLE).retrying
        self._routes = CarrierRouteStore(platform)
        self._topics = TopicStore(platform)
        self._jobs = JobStore(platform)
        self._sending = SendingRules(platform)

    @route("POST", "/v1/routes", status=201)
    def create_route(self, caller: Caller, body: RouteSettings) -> RouteView:
        """Open a URL for one provider's receipts."""
        blank = CarrierRoute(
            new_id("rte", self._platform.rng), caller.account_id, self._platform.clock.now(), body
        )
        self._check(blank, body, None)
        token = self._new_token() if body.url_token else ""
        created = self._routes.configured(blank, body, token)
        self._routes.create(created)
        return self._view(created, token)

    @route("GET", "/v1/routes")
    def list_routes(self, caller: Caller, query: PageQuery) -> RoutePage:
        """List the account's routes."""

        def entries(after: str | None) -> Iterator[tuple[str, RouteView]]:
            for found in self._routes.owned_by(caller.account_id, after):
                yield found.id, self._view(found)

        routes, token = paginate(query, caller.tokens, "routes", entries)
        return RoutePage(routes=routes, next_page_token=token)

    @route("GET", "/v1/routes/{routeId}")
    def get_route(self, caller: Caller, route_id: str) -> RouteView:
        """Get a route, without its secrets."""
        return self._view(self._routes.owned(route_id, caller.account_id))

    @route("PATCH", "/v1/routes/{routeId}")
    def update_route(self, caller: Caller, route_id: str, body: RoutePatch) -> RouteView:
        """Change a route.

        Stating `urlToken: true` makes a new token, and so a new `receiptUrl`, unless the route has one.
        """
        new_token = self._new_token()

        def attempt() -> RouteView:
            current = self._routes.owned(route_id, caller.account_id)
            secrets = self._routes.secrets(current)
            before = replace(
                current.settings,
                secret=secrets.secret or None,
                verify_token=secrets.verify_token or None,
                send=secrets.send,
            )
            settings = _patched(before, body)
            self._check(current, settings, before)
            token = (secrets.url_token or new_token) if settings.url_token else ""
            changed = self._routes.configured(current, settings, token)
            self._routes.save(changed)
            return self._view(changed, token if token == new_token else "")

        return self._retrying(attempt)

    @route("DELETE", "/v1/routes/{routeId}", status=204)
    def delete_route(self, caller: Caller, route_id: str) -> None:
        """Delete a route, its secrets and its quarantine. Its outbounds stay."""
        self._retrying(
            lambda: self._routes.delete(
                self._routes.owned(route_id, caller.account_id),
                self._jobs.starting(RemoveQuarantine(route_id)),
            )
        )

    def _check(self, current: CarrierRoute, settings: RouteSettings, before: RouteSettings | None) -> None:
        check_settings(settings)
        topic_id = settings.status_topic_id
        if topic_id and (before is None or topic_id != before.status_topic_id):
            try:
                self._topics.authorized(topic_id, current.account_id, "publish")
            except NotFound as error:
                raise Invalid(f"statusTopicId: {error}") from None
            if before:
                self._sending.check_status_topic(current.id, topic_id)
        if base_url := settings.send and settings.send.base_url:
            if "?" in base_url or "#" in base_url or "@" in base_url:
                raise Invalid("send.baseUrl: it may not hold credentials, a query or a fragment")
            check_url(base_url, self._platform.settings, "send.baseUrl")

    def _new_token(self) -> str:
        return random_hex(self._platform.rng, 32)

    def _view(self, shown: CarrierRoute, token: str = "") -> RouteView:
        settings = shown.settings
        url = shown.url(self._platform.settings.public_url, token) + ADAPTERS[shown.provider].url_fragment
        return RouteView(
            route_id=shown.id,
            name=settings.name,
            provider=settings.provider,
            receipt_url=None if settings.url_token and not token else url,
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
            created_at=as_datetime(shown.created_at),
        )


def _patched(settings: RouteSettings, patch: RoutePatch) -> RouteSettings:
    changes: dict[str, Any] = {
        info.encode_name: value for info in fields(patch) if (value := getattr(patch, info.name)) is not UNSET
    }
    if settings.send and isinstance(patch.send, dict):
        changes["send"] = patched(settings.send, patch.send, "send")
    return patched(settings, changes, "")
