from collections.abc import Iterator
from typing import Any, NamedTuple

from msgspec import UNSET, UnsetType
from msgspec.structs import fields, replace

from fanlog_service.accounts.model import Caller
from fanlog_service.aws.table import Write
from fanlog_service.clock import DAY
from fanlog_service.errors import Conflict, Invalid
from fanlog_service.ids import new_id, random_hex
from fanlog_service.jobs.store import JobStore
from fanlog_service.platform import Platform
from fanlog_service.receipts.carrier_route import CarrierRoute, RouteSettings, check_settings
from fanlog_service.receipts.correlation import IdBase
from fanlog_service.receipts.erasure import ApplyRetention
from fanlog_service.receipts.providers import ADAPTERS
from fanlog_service.receipts.providers.adapter import SignatureMethod
from fanlog_service.receipts.quality import Tally
from fanlog_service.receipts.quarantine_jobs import RemoveQuarantine, RetryQuarantine
from fanlog_service.receipts.stores.carrier_routes import CarrierRouteStore
from fanlog_service.receipts.stores.quality import QualityStore
from fanlog_service.receipts.stores.quarantine import Quarantined, QuarantineStore
from fanlog_service.sms.breaker import Breaker
from fanlog_service.sms.feedback import FEEDBACK_LOOP
from fanlog_service.sms.routing import BreakerStore
from fanlog_service.subscriptions.endpoints import check_url
from fanlog_service.subscriptions.store import SubscriptionStore
from fanlog_service.topics.store import TopicStore
from fanlog_service.topology import CONTROL_TABLE
from fanlog_service.usecases import rights
from fanlog_service.web.model import JsonObject, Model
from fanlog_service.web.paging import BYTES_PER_WEIGHT, Listing, weighing
from fanlog_service.web.patch import patched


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
    inbound_topic_id: str | UnsetType | None = UNSET
    outbound_retention_days: int | UnsetType | None = UNSET


class CarrierRouteInfo(NamedTuple):
    route: CarrierRoute
    receipt_url: str | None
    """None where it holds a token that an earlier call made."""
    last_day: Tally | None = None


class CarrierRouteUseCases:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._retrying = platform.table(CONTROL_TABLE).retrying
        self._routes = CarrierRouteStore(platform)
        self._topics = TopicStore(platform)
        self._subscriptions = SubscriptionStore(platform)
        self._quarantine = QuarantineStore(platform)
        self._quality = QualityStore(platform)
        self._breakers = BreakerStore(platform)
        self._jobs = JobStore(platform)

    def create(self, caller: Caller, settings: RouteSettings) -> CarrierRouteInfo:
        account = rights.account(caller, "write")
        blank = CarrierRoute(
            new_id("rte", self._platform.rng), account.id, self._platform.clock.now(), settings
        )
        self._check(caller, blank.id, settings, None)
        token = self._new_token() if settings.url_token else ""
        created, jobs = self._with_retention(self._routes.configured(blank, settings, token))
        self._routes.create(created, *jobs)
        return self._info(created, token)

    def list_own(self, caller: Caller) -> Listing[CarrierRouteInfo]:
        account = rights.account(caller, "read")
        return lambda after: ((r.id, self._info(r)) for r in self._routes.owned_by(account.id, after))

    def get(self, caller: Caller, route_id: str) -> CarrierRouteInfo:
        return self._info(self._route(caller, "read", route_id))

    def update(self, caller: Caller, route_id: str, patch: RoutePatch) -> CarrierRouteInfo:
        new_token = self._new_token()

        def attempt() -> CarrierRouteInfo:
            current = self._route(caller, "write", route_id)
            before = self._routes.settings(current)
            settings = _patched(before, patch)
            self._check(caller, route_id, settings, before)
            token = (self._routes.secrets(current).url_token or new_token) if settings.url_token else ""
            changed, jobs = self._with_retention(self._routes.configured(current, settings, token), before)
            self._routes.save(changed, *jobs)
            return self._info(changed, token if token == new_token else "")

        return self._retrying(attempt)

    def delete(self, caller: Caller, route_id: str) -> None:
        def attempt() -> None:
            route = self._route(caller, "write", route_id)
            self._routes.delete(route, self._jobs.starting(RemoveQuarantine(route_id)))

        self._retrying(attempt)

    def list_quarantine(
        self, caller: Caller, route_id: str, search: str, newest_first: bool
    ) -> Listing[Quarantined]:
        self._route(caller, "read", route_id)

        def entries(after: str | None) -> Iterator[tuple[str, Quarantined | None]]:
            for position, entry in self._quarantine.of_route(route_id, after, newest_first):
                receipt = entry.admitted.receipt
                # One that could not be read has no reference, although its bytes may hold one.
                text = receipt.reference or receipt.raw.decode(errors="replace")
                wanted = entry if search.casefold() in text.casefold() else None
                yield from weighing(position, wanted, 1 + len(receipt.raw) // BYTES_PER_WEIGHT)

        return entries

    def list_quarantine_positions(self, caller: Caller, route_id: str) -> Listing[str]:
        self._route(caller, "read", route_id)
        return lambda after: ((each, each) for each in self._quarantine.positions(route_id, after))

    def with_quality(self, page: list[CarrierRouteInfo]) -> list[CarrierRouteInfo]:
        return self._platform.parallel(
            lambda info: info._replace(last_day=self._quality.windows(info.route.id)[DAY]), page
        )

    def retry_quarantine(self, caller: Caller, route_id: str) -> str:
        """Returns the job's id."""
        return self._jobs.start(RetryQuarantine(route_id), self._route(caller, "write", route_id).account_id)

    def quality(self, caller: Caller, route_id: str) -> dict[int, Tally]:
        return self._quality.windows(self._route(caller, "read", route_id).id)

    def get_breaker(self, caller: Caller, route_id: str) -> Breaker:
        return self._breakers.get(self._route(caller, "read", route_id).id)

    def _with_retention(
        self, route: CarrierRoute, before: RouteSettings | None = None
    ) -> tuple[CarrierRoute, list[Write]]:
        """With the write that starts its job, if its retention has changed."""
        days = route.settings.outbound_retention_days
        if days == (before and before.outbound_retention_days):
            return route, []
        if days is None:
            return replace(route, retention_job_id=None), []
        job = self._jobs.new(ApplyRetention(route.id))
        return replace(route, retention_job_id=job.id), [self._jobs.adding(job)]

    def _route(self, caller: Caller, access: rights.Access, route_id: str) -> CarrierRoute:
        return rights.carrier_route(caller, access, route_id, self._routes.get(route_id))

    def _check(
        self, caller: Caller, route_id: str, settings: RouteSettings, before: RouteSettings | None
    ) -> None:
        check_settings(settings)
        topic_id = settings.status_topic_id
        if topic_id and (before is None or topic_id != before.status_topic_id):
            rights.target_topic(caller, "statusTopicId", topic_id, self._topics.get(topic_id))
            if before:
                self._check_for_loop(route_id, topic_id)
        topic_id = settings.inbound_topic_id
        if topic_id and (before is None or topic_id != before.inbound_topic_id):
            rights.target_topic(caller, "inboundTopicId", topic_id, self._topics.get(topic_id))
        if base_url := settings.send and settings.send.base_url:
            if "?" in base_url or "#" in base_url or "@" in base_url:
                raise Invalid("send.baseUrl: it may not hold credentials, a query or a fragment")
            check_url(base_url, self._platform.settings, "send.baseUrl")

    def _check_for_loop(self, route_id: str, topic_id: str) -> None:
        for each in self._subscriptions.of_topic(topic_id):
            if route_id in each.settings.route_ids:
                raise Conflict(
                    f"statusTopicId: its subscription {each.id} sends through this route, so {FEEDBACK_LOOP}"
                )

    def _new_token(self) -> str:
        return random_hex(self._platform.rng, 32)

    def _info(self, route: CarrierRoute, token: str = "") -> CarrierRouteInfo:
        url = route.url(self._platform.settings.public_url, token) + ADAPTERS[route.provider].url_fragment
        return CarrierRouteInfo(route, None if route.settings.url_token and not token else url)


def _patched(settings: RouteSettings, patch: RoutePatch) -> RouteSettings:
    changes: dict[str, Any] = {
        info.encode_name: value for info in fields(patch) if (value := getattr(patch, info.name)) is not UNSET
    }
    if settings.send and isinstance(patch.send, dict):
        changes["send"] = patched(settings.send, patch.send, "send")
    return patched(settings, changes, "")
