"""Routes in the Control table."""

from collections.abc import Iterator
from itertools import islice

import msgspec
from msgspec.structs import replace

from fanlog_service.accounts.store import account_partition
from fanlog_service.aws.items import Key
from fanlog_service.aws.table import Write, chunks, unchanged
from fanlog_service.cache import Cache
from fanlog_service.errors import QuotaExceeded
from fanlog_service.platform import Platform
from fanlog_service.receipts.carrier_route import (
    MAX_ROUTES,
    CarrierRoute,
    RouteSecrets,
    RouteSettings,
    SendView,
)
from fanlog_service.topology import CONTROL_TABLE

_ROUTE = "ROUTE#"
_decode = msgspec.json.Decoder(CarrierRoute).decode


def _key(route_id: str) -> Key:
    return Key(_ROUTE + route_id)


def _listing_key(route: CarrierRoute) -> Key:
    return Key(account_partition(route.account_id), _ROUTE + route.id)


class CarrierRouteStore:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._table = platform.table(CONTROL_TABLE)

    def get(self, route_id: str) -> CarrierRoute | None:
        item = self._table.get(_key(route_id))
        return _decode(item["doc"]) if item else None

    def cached(self, seconds: float = 1) -> Cache[CarrierRoute]:
        """Brief, so that a change is felt at once, yet a busy route's one item is not read per message."""
        return Cache(self.get, self._platform.clock, min(seconds, self._platform.settings.cache_seconds))

    def owned_by(self, account_id: str, after_id: str | None) -> Iterator[CarrierRoute]:
        after = None if after_id is None else _ROUTE + after_id
        entries = self._table.query(account_partition(account_id), prefix=_ROUTE, after=after, page_size=101)
        for keys in chunks((Key(entry["sk"]) for entry in entries), 101):
            items = self._table.get_many(keys)
            yield from (_decode(items[key]["doc"]) for key in keys)

    def secrets(self, route: CarrierRoute) -> RouteSecrets:
        if not route.sealed:
            return RouteSecrets()
        return msgspec.json.decode(self._platform.vault.open(route.sealed, route.id), type=RouteSecrets)

    def settings(self, route: CarrierRoute) -> RouteSettings:
        """As they were given to `configured`."""
        secrets = self.secrets(route)
        countries = (route.send and route.send.countries) or None
        return replace(
            route.settings,
            secret=secrets.secret or None,
            verify_token=secrets.verify_token or None,
            send=secrets.send and replace(secrets.send, countries=countries),
        )

    def configured(self, route: CarrierRoute, settings: RouteSettings, url_token: str) -> CarrierRoute:
        """The route with new settings, their secrets sealed. Nothing is stored yet."""
        send = settings.send
        # The countries are no secret, and with them the rest might not fit one KMS call.
        sealed_send = send and replace(send, countries=None)
        secrets = RouteSecrets(settings.secret or "", url_token, settings.verify_token or "", sealed_send)
        return replace(
            route,
            settings=replace(settings, secret=None, verify_token=None, send=None),
            sealed=self._platform.vault.seal(msgspec.json.encode(secrets), route.id),
            has_secret=bool(settings.secret),
            send=SendView.of(send) if send else None,
        )

    def create(self, route: CarrierRoute, *also: Write) -> None:
        entries = self._table.query(account_partition(route.account_id), prefix=_ROUTE)
        if next(islice(entries, MAX_ROUTES - 1, None), None):
            raise QuotaExceeded(f"an account may have {MAX_ROUTES:,} routes")
        self._table.write(self._saving(route), self._table.put(_listing_key(route), {}), *also)

    def save(self, route: CarrierRoute, *also: Write) -> None:
        """Raises `ConditionFailed` if the route has changed since it was read."""
        self._table.write(self._saving(route), *also)

    def delete(self, route: CarrierRoute, *also: Write) -> None:
        gone = replace(route, deleted=True, sealed=b"", has_secret=False, send=None)
        self._table.write(self._saving(gone), self._table.delete(_listing_key(route)), *also)

    def _saving(self, route: CarrierRoute) -> Write:
        saved = replace(route, rev=route.rev + 1)
        values = {"doc": msgspec.json.encode(saved), "rev": saved.rev}
        return self._table.put(_key(route.id), values, unchanged(route.rev))
