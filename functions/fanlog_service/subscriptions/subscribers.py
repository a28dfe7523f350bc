"""A topic's confirmed subscriptions, with one index over their filters."""

from collections.abc import Iterable
from math import inf

from fanlog_service.filtering.budget import Budget
from fanlog_service.filtering.index import FilterIndex
from fanlog_service.log.signal import has_signal
from fanlog_service.messages.event_types import patterns_matching
from fanlog_service.messages.model import Message
from fanlog_service.messages.subjects import subject_of
from fanlog_service.subscriptions.matching import PARSING_STEPS_PER_ENTRY, parse_within
from fanlog_service.subscriptions.model import Subscription
from fanlog_service.topics.model import Topic

# Filters that do not fit in an index of this size are matched one by one.
MAX_INDEX_BYTES = 200 * 1024 * 1024
# Estimates of memory: for each step that indexing a filter takes, and each byte of its JSON.
_BYTES_PER_STEP = 50
_BYTES_PER_FILTER_BYTE = 10
_INDEXING_STEPS_PER_CONDITION = 20
_PATTERNS_PER_STEP = 4


class FiltersTooLarge(Exception):
    """A topic's filters are more than this reader is willing to load."""


class TopicSubscribers:
    def __init__(
        self, topic: Topic, subscriptions: Iterable[Subscription], max_filter_bytes: float = inf
    ) -> None:
        self.topic = topic
        self.by_id: dict[str, Subscription] = {}
        self._max_filter_bytes = max_filter_bytes
        self._filter_bytes = 0
        self._index = FilterIndex()
        self._index_bytes = 0
        self._indexed: dict[str, int] = {}
        self._unindexed: dict[str, Subscription] = {}
        self._event_types: dict[str, frozenset[str]] = {}
        self._last_edit = 0.0
        for subscription in subscriptions:
            self.replace(subscription.id, subscription)

    def replace(self, subscription_id: str, subscription: Subscription | None) -> None:
        """Raises `FiltersTooLarge`."""
        self._index.discard(subscription_id)
        self._index_bytes -= self._indexed.pop(subscription_id, 0)
        self._unindexed.pop(subscription_id, None)
        self._event_types.pop(subscription_id, None)
        if old := self.by_id.pop(subscription_id, None):
            self._filter_bytes -= _filter_bytes(old)
        if subscription is None or subscription.pending:
            return
        self.by_id[subscription_id] = subscription
        self._filter_bytes += _filter_bytes(subscription)
        if not subscription.pull:
            self._unindexed[subscription_id] = subscription
            if patterns := subscription.settings.event_types:
                self._event_types[subscription_id] = frozenset(patterns)
            self._last_edit = max(self._last_edit, subscription.settings.filter_since)
        if self._filter_bytes > self._max_filter_bytes:
            raise FiltersTooLarge(self.topic.id)

    @property
    def filter_memory(self) -> int:
        """About how many bytes its filters and their index take."""
        return self._filter_bytes * _BYTES_PER_FILTER_BYTE + self._index_bytes

    @property
    def needs_signal(self) -> bool:
        """Whether a long poll may be waiting for the topic's `AppendSignal`."""
        return has_signal(self.topic) and any(s.pull for s in self.by_id.values())

    def entitled(self, subscription_id: str) -> Subscription | None:
        """The subscription, unless it is gone or its account has lost the right to subscribe."""
        found = self.by_id.get(subscription_id)
        return found if found and found.entitled(self.topic) else None

    def matching(self, message: Message, budget: Budget) -> set[str]:
        """The ids of the indexed subscriptions whose present filters match. Raises `BudgetExhausted`."""
        while self._unindexed and self._index_bytes < MAX_INDEX_BYTES:
            subscription_id, subscription = next(reversed(self._unindexed.items()))
            settings, cost = subscription.settings, Budget()
            policy = parse_within(settings.filter_policy, settings.filter_scope, budget)
            if policy:
                # Multiplying out `$or` can make a short policy costly to index.
                budget.reserve(sum(map(len, policy.alternatives)) * _INDEXING_STEPS_PER_CONDITION)
            self._index.set(subscription_id, policy, cost)
            self._unindexed.popitem()
            steps = cost.spent + (policy.entries * PARSING_STEPS_PER_ENTRY if policy else 0)
            self._indexed[subscription_id] = steps * _BYTES_PER_STEP
            self._index_bytes += steps * _BYTES_PER_STEP
            # Charged afterwards, so that a policy which costs more than any budget still gets in.
            budget.spend(steps)
        matched = set(self._index.match(subject_of(message), budget))
        if typed := matched & self._event_types.keys():
            patterns = patterns_matching(message.content.event_type)
            budget.spend(len(typed) * len(patterns) // _PATTERNS_PER_STEP)
            matched -= {each for each in typed if self._event_types[each].isdisjoint(patterns)}
        return matched

    def not_answered_for(self, time: float) -> set[str]:
        """The ids of the push subscriptions for which `matching` does not judge a message so old.

        Their filters have been edited since, or do not fit in the index.
        """
        edited = self.by_id.values() if time < self._last_edit else ()
        return {*self._unindexed, *(s.id for s in edited if not s.pull and s.settings.filter_since > time)}


def _filter_bytes(subscription: Subscription) -> int:
    policy, _, event_types = subscription.settings.filter_identity
    return len(policy) + sum(map(len, event_types or ()))
