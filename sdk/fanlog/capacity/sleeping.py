"""What subscriptions cost that have too little traffic for a mapping."""

from collections.abc import Callable

from fanlog.capacity.steps import step
from fanlog.capacity.usage import Usage, cost, times, total
from fanlog_service import topology
from fanlog_service.clock import DAY, MINUTE
from fanlog_service.delivery.schedule import ZERO_COUNTS

MONTH = 30 * DAY
ENDPOINTS_PER_TOPIC = 2
# Assumed: how many wake-ups overlap another or miss their message, and so start the watchdog.
DOUBTFUL_SHARE = 0.05
# What one run of the audit covers, and how often it runs.
AUDITED_PER_RUN = 1_000
AUDIT_SECONDS = 5 * MINUTE
IDLE_QUEUE_MONTH = 0.26
# One KMS key, and about 85 alarms and 20 metrics.
STANDING_MONTH = 1 + 85 * 0.10 + 20 * 0.30

Steps = Callable[[str], Usage]


def waking(deliveries: float, measured: Steps = step) -> Usage:
    """One message for each wake-up, which is the dearest case."""
    doubtful = deliveries * DOUBTFUL_SHARE
    return total(
        [
            times(measured("wake"), deliveries),
            times(measured("watchdog"), doubtful * (1 + ZERO_COUNTS)),
            times(measured("timer"), doubtful * ZERO_COUNTS),
        ]
    )


def standing(measured: Steps = step) -> float:
    """Dollars a month for a stack with no traffic and no subscriptions."""
    triggers = (trigger for function in topology.FUNCTIONS for trigger in function.triggers)
    polled = sum(isinstance(trigger, topology.QueueTrigger) for trigger in triggers)
    schedules = (cost(measured("sweep")) + cost(measured("provision"))) * MONTH / MINUTE
    return STANDING_MONTH + polled * IDLE_QUEUE_MONTH + schedules


def auditing(subscriptions: int, measured: Steps = step) -> float:
    """Dollars a month. It stops growing at what one run covers."""
    audited = min(subscriptions, AUDITED_PER_RUN) * MONTH / AUDIT_SECONDS
    return cost(measured("audit")) / measured("audit")["messages"] * audited


def monthly(subscriptions: int, deliveries: float, measured: Steps = step) -> dict[str, float]:
    """Dollars a month, when messages come one at a time to topics that no cache holds."""
    events = deliveries / ENDPOINTS_PER_TOPIC
    return {
        **{name: cost(measured(f"thin_{name}")) * events for name in ("publish", "fanout", "sequence")},
        "push": cost(waking(deliveries, measured)),
        "audit": auditing(subscriptions, measured),
    }
