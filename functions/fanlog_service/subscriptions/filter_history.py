"""The filters that edits have replaced, in the Log table, for the messages that were published under them.

Each is an item of its own, which expires with those messages. The subscription holds only the time of its
last edit, so nothing is read here for a later message.
"""

from typing import Any

import msgspec

from fanlog_service.aws.items import Key
from fanlog_service.aws.table import Write
from fanlog_service.filtering.policy import Scope
from fanlog_service.messages.store import GRACE_SECONDS
from fanlog_service.platform import Platform
from fanlog_service.subscriptions.model import Subscription
from fanlog_service.topics.model import Topic
from fanlog_service.topology import LOG_TABLE


class FilterPeriod(msgspec.Struct, frozen=True):
    since: float
    until: float
    """Exclusive."""
    policy: dict[str, Any] | None = None
    scope: Scope = "attributes"
    known: bool = True
    """False where TTL has deleted the filter."""
    event_types: tuple[str, ...] | None = None

    @classmethod
    def of(cls, subscription: Subscription, until: float) -> "FilterPeriod":
        s = subscription.settings
        return cls(s.filter_since, until, s.filter_policy, s.filter_scope, event_types=s.event_types)


def _partition(subscription_id: str) -> str:
    return f"FILTER#{subscription_id}"


def _sort_key(time: float) -> str:
    return f"{time:017.6f}"


class FilterHistory:
    def __init__(self, platform: Platform) -> None:
        self._clock = platform.clock
        self._table = platform.table(LOG_TABLE)

    def keeping(self, replaced: Subscription, until: float, topic: Topic) -> Write:
        """The write, for an edit's transaction, that keeps the filter which it replaces."""
        period = FilterPeriod.of(replaced, until)
        ttl = int(until + topic.retention.max_age_seconds + GRACE_SECONDS) + 1
        key = Key(_partition(replaced.id), _sort_key(until))
        return self._table.put(key, {"doc": msgspec.json.encode(period), "ttl": ttl})

    def erase(self, subscription_id: str) -> None:
        self._table.erase_partition(_partition(subscription_id))

    def at(self, subscription: Subscription, time: float) -> FilterPeriod:
        """The period that holds `time`, which is before the subscription's last edit."""

        def read() -> FilterPeriod:
            items = self._table.query(_partition(subscription.id), after=_sort_key(time), page_size=1)
            item = next(items, None)
            if item is None:
                return FilterPeriod(time, subscription.settings.filter_since, known=False)
            period = msgspec.json.decode(item["doc"], type=FilterPeriod)
            return period if period.since <= time else FilterPeriod(time, period.since, known=False)

        # An edit can show before the item that it wrote, and TTL deletes none that is so young.
        return self._table.read_until(
            read, lambda period: period.known or period.until + GRACE_SECONDS <= self._clock.now()
        )
