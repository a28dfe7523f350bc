"""How well a route is delivering, and which route a message should try first."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from random import Random

from fanlog_service.clock import DAY, HOUR, MINUTE

Tally = Counter[str]
"""Counts of `receipts`, `quarantined`, `throttled`, each of `OUTCOMES`, and deliveries by `speed`."""

# What steers by rate. A fault in submitting is known at once, and moves traffic through the route's breaker.
RECEIPT_OUTCOMES = ("delivered", "failed", "unknown")
OUTCOMES = (*RECEIPT_OUTCOMES, "refused", "uncertain")
WINDOWS = (5 * MINUTE, HOUR, DAY)
SPEEDS = (1, 2, 5, 10, 30, MINUTE, 5 * MINUTE, 30 * MINUTE, 2 * HOUR, DAY, 3 * DAY, 60 * DAY)

PROBE_SHARE = 0.1
TOLERANCE = 0.1
DECAY = 0.85
MEMORY_SECONDS = 15 * MINUTE


def speed(seconds: float) -> str:
    """The counter for a delivery that took so long."""
    return f"within{SPEEDS[min(bisect_left(SPEEDS, seconds), len(SPEEDS) - 1)]}"


def concluded(tally: Tally) -> int:
    return sum(tally[outcome] for outcome in OUTCOMES)


def rate(part: int, whole: int) -> float | None:
    return round(part / whole, 4) if whole else None


def seconds_to_delivery(tally: Tally, quantile: float) -> int | None:
    """The least of `SPEEDS` within which that share of deliveries came."""
    so_far = 0
    for bound in SPEEDS:
        so_far += tally[f"within{bound}"]
        if so_far and so_far >= quantile * tally["delivered"]:
            return bound
    return None


def recent_delivery_rate(newest_first: Iterable[Tally]) -> float:
    """Each outcome fades those before it, so a route that gets only probes is judged by its last few, and a
    busy one by its last seconds. With no outcomes a route is presumed good, or it would never be tried."""
    estimate, weight = 0.0, 1.0
    for tally in newest_first:
        if count := concluded(tally):
            share = weight * (1 - DECAY**count)
            estimate += share * tally["delivered"] / count
            weight -= share
    return estimate + weight


def order_routes(
    route_ids: Sequence[str],
    rates: Mapping[str, float],
    rng: Random,
    may_probe: Callable[[str], bool] = lambda _: True,
) -> list[str]:
    """The order to try routes in. Among those about as good as the best, the subscriber's order holds."""
    good_enough = max(rates[route_id] for route_id in route_ids) - TOLERANCE
    order = sorted(route_ids, key=lambda route_id: -min(rates[route_id], good_enough))
    # Without probes, nothing would show that a route has recovered.
    if len(order) > 1 and rng.random() < PROBE_SHARE and may_probe(order[n := rng.randrange(1, len(order))]):
        order.insert(0, order.pop(n))
    return order
