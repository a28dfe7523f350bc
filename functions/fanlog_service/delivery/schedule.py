"""When a sleeping subscription's worker must next look at its queue, and whether it has earned a mapping."""

from collections.abc import Iterable
from itertools import pairwise
from math import ceil

from msgspec import Struct
from msgspec.structs import replace

from fanlog_service.clock import MINUTE

# Longer than SQS's counts lag, and than a worker that crashed hides what it had received.
WATCHDOG_SECONDS = 150
ZERO_COUNTS = 2
MAX_DUE_TIMES = 40

# A mapping costs less than wake-ups from about one message in 25 s.
SUSTAINED_DELIVERIES = 30
SUSTAINED_SECONDS = MINUTE
WINDOW_SECONDS = 5 * MINUTE
BACKLOG_DELIVERIES = 500


class Schedule(Struct, frozen=True, omit_defaults=True):
    """It is stored with the lease, so each worker carries on from the last."""

    due: tuple[int, ...] = ()
    """When postponed messages show again, earliest first."""
    check_at: float = 0
    """When the watchdog is next due. It runs while the queue may hold a message that nobody expects."""
    zero_counts: int = 0
    timer_at: float = 0
    """When the latest timer comes."""
    deferrals: int = 0
    """How many timers in a row have found no free slot."""
    delivered: int = 0
    delivered_since: float = 0

    @property
    def next_look(self) -> float | None:
        return min(filter(None, [*self.due[:1], self.check_at]), default=None)

    def with_watchdog(self, now: float) -> "Schedule":
        return replace(self, check_at=now + WATCHDOG_SECONDS, zero_counts=0)

    def with_due(self, times: Iterable[float], now: float) -> "Schedule":
        """Past the limit, a time gives way to the next where that lengthens its wait by the least share."""
        # Those that have passed are all one.
        due = sorted({max(time, int(now)) for time in (*self.due, *map(ceil, times))})
        while len(due) > MAX_DUE_TIMES:
            due.remove(min(pairwise(due), key=lambda two: (two[1] - two[0]) / max(1, two[1] - now))[0])
        return replace(self, due=tuple(due))

    def put_off(self, seconds: float, now: float) -> "Schedule":
        """What is due has to wait for so long, or until a look that comes sooner."""
        later = replace(self, due=tuple(time for time in self.due if time > now)).with_watchdog(now)
        return later if later.due and later.due[0] <= now + seconds else later.with_due([now + seconds], now)

    def after_empty_receive(self, began_at: float) -> "Schedule":
        """An empty receive proves nothing, so a due time that passes with one leaves the watchdog on."""
        later = tuple(time for time in self.due if time > began_at)
        return self if later == self.due else replace(self, due=later).with_watchdog(began_at)

    def after_count(self, count: int, now: float) -> "Schedule":
        zero_counts = 0 if count else self.zero_counts + 1
        if zero_counts >= ZERO_COUNTS:
            return replace(self, check_at=0, zero_counts=0)
        return replace(self.with_watchdog(now), zero_counts=zero_counts)

    def with_deliveries(self, count: int, now: float) -> "Schedule":
        if now - self.delivered_since > WINDOW_SECONDS:
            return replace(self, delivered=count, delivered_since=now)
        return replace(self, delivered=self.delivered + count)

    def earns_mapping(self, now: float) -> bool:
        sustained = now - self.delivered_since >= SUSTAINED_SECONDS
        return self.delivered >= (SUSTAINED_DELIVERIES if sustained else BACKLOG_DELIVERIES)
