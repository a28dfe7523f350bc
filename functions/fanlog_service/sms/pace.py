"""`send.maxPerSecond`. All that send through a route take their turns from one item."""

from math import ceil

from fanlog_service.aws.items import Key
from fanlog_service.aws.table import When
from fanlog_service.clock import DAY
from fanlog_service.delivery.pacing import MARGIN
from fanlog_service.platform import Platform
from fanlog_service.receipts.carrier_route import CarrierRoute
from fanlog_service.topology import OUTBOUND_TABLE

# The time to read the suppression list and write the attempt, so that neither moves the submit itself.
LEAD_SECONDS = 0.25


def _key(route: CarrierRoute) -> Key:
    return Key(f"PACE#{route.id}")


class RoutePace:
    def __init__(self, platform: Platform) -> None:
        self._clock = platform.clock
        self._table = platform.table(OUTBOUND_TABLE)

    def is_free(self, route: CarrierRoute) -> bool:
        """Whether a submit would have no other to wait for."""
        item = self._table.get(_key(route)) if route.max_per_second else None
        return item is None or bool(item["next"] <= 1000 * (self._clock.now() + LEAD_SECONDS))

    def reserve(self, route: CarrierRoute, latest: float) -> float | None:
        """When a submit may start. None if the route's turns are taken until after `latest`."""
        now = self._clock.now()
        if route.max_per_second is None:
            return now
        key, ttl = _key(route), {"ttl": int(now + DAY)}
        step = ceil(1000 * MARGIN / route.max_per_second)
        first, last = ceil(1000 * (now + LEAD_SECONDS)), int(1000 * latest)
        busy = When("#next BETWEEN :first AND :last", {":first": first, ":last": max(first, last)})
        idle = When("attribute_not_exists(#next) OR #next < :first", {":first": first})
        following = self._table.update(key, assign=ttl, add={"next": step}, when=busy)
        starting = self._table.update(key, assign={**ttl, "next": first + step}, when=idle)
        # The third, because another sender may have started between the first two.
        for update in (following, starting, following):
            if item := self._table.try_update(update):
                return float(item["next"] - step) / 1000
        return None
