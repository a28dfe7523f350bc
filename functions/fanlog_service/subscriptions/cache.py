"""A topic's confirmed subscriptions, kept warm between invocations.

The topic's version is read consistently on every use. A cache by time would miss a subscription that
was confirmed a moment ago, and lose its messages.
"""

import threading
from collections.abc import Callable, Iterable

from fanlog_service.filtering.budget import Budget
from fanlog_service.filtering.index import FilterIndex
from fanlog_service.filtering.matcher import matches
from fanlog_service.log.signal import has_signal
from fanlog_service.messages.model import Message
from fanlog_service.platform import Platform
from fanlog_service.subscriptions.matching import PARSING_STEPS_PER_ENTRY, subject_of
from fanlog_service.subscriptions.model import Subscription, topic_of
from fanlog_service.subscriptions.store import SubscriptionStore
from fanlog_service.topics.model import Topic
from fanlog_service.topics.store import TopicStore

MAX_CACHED_TOPICS = 2_000
MAX_CACHED_SUBSCRIPTIONS = 50_000


def filter_of(subscription: Subscription) -> Callable[[Message], bool]:
    """The subscription's present filter, whatever a message's age."""
    policy = subscription.settings.parsed_filter()
    return lambda message: policy is None or matches(policy, subject_of(message))


class TopicSubscribers:
    def __init__(self, topic: Topic, subscriptions: Iterable[Subscription]) -> None:
        self.topic = topic
        self.by_id: dict[str, Subscription] = {}
        self._index = FilterIndex()
        self._unindexed: dict[str, Subscription] = {}
        self._last_edit = 0.0
        for subscription in subscriptions:
            self.replace(subscription.id, subscription)

    def replace(self, subscription_id: str, subscription: Subscription | None) -> None:
        self._index.discard(subscription_id)
        self._unindexed.pop(subscription_id, None)
        if subscription is None or subscription.pending:
            self.by_id.pop(subscription_id, None)
            return
        self.by_id[subscription_id] = subscription
        if not subscription.pull:
            self._unindexed[subscription_id] = subscription
            self._last_edit = max(self._last_edit, subscription.settings.filter_since)

    @property
    def needs_signal(self) -> bool:
        """Whether a long poll may be waiting for the topic's `AppendSignal`."""
        return has_signal(self.topic) and any(s.pull for s in self.by_id.values())

    def entitled(self, subscription_id: str) -> Subscription | None:
        """The subscription, unless it is gone or its account has lost the right to subscribe."""
        found = self.by_id.get(subscription_id)
        return found if found and found.entitled(self.topic) else None

    def matching(self, message: Message, budget: Budget) -> set[str]:
        """The ids of the push subscriptions whose present filters match. Raises `BudgetExhausted`."""
        while self._unindexed:
            subscription_id, subscription = next(reversed(self._unindexed.items()))
            policy, cost = subscription.settings.parsed_filter(), Budget()
            self._index.set(subscription_id, policy, cost)
            self._unindexed.popitem()
            # Charged afterwards, so that a policy which costs more than any budget still gets in.
            budget.spend(cost.spent + (policy.entries * PARSING_STEPS_PER_ENTRY if policy else 0))
        return set(self._index.match(subject_of(message), budget))

    def edited_since(self, time: float) -> set[str]:
        """The ids of the push subscriptions whose present filters do not apply to a message so old."""
        if time >= self._last_edit:
            return set()
        return {s.id for s in self.by_id.values() if not s.pull and s.settings.filter_since > time}


class SubscriptionCache:
    """Threads may load different topics at once, but not the same one."""

    def __init__(self, platform: Platform) -> None:
        self._topics = TopicStore(platform)
        self._subscriptions = SubscriptionStore(platform)
        self._cached: dict[str, TopicSubscribers] = {}
        self._lock = threading.Lock()

    def load(self, topic_id: str, *, transactional: bool = False) -> TopicSubscribers | None:
        """None when the topic has been deleted."""
        topic = self._topics.transact_get(topic_id) if transactional else self._topics.get(topic_id)
        with self._lock:
            cached = self._cached.get(topic_id)
        if topic is None or topic.deleted:
            return None
        if cached and cached.topic.version == topic.version:
            return cached
        subscribers = self._caught_up(cached, topic)
        self._keep(subscribers)
        return subscribers

    def last_seen(self, topic_id: str) -> Topic | None:
        """The topic as it was last loaded. It is read again only if it has since left the cache."""
        with self._lock:
            subscribers = self._cached.get(topic_id)
        subscribers = subscribers or self.load(topic_id)
        return subscribers.topic if subscribers else None

    def _caught_up(self, subscribers: TopicSubscribers | None, topic: Topic) -> TopicSubscribers:
        behind = topic.version - subscribers.topic.version if subscribers else None
        changed = list(filter(topic_of, topic.changes[-behind:] if behind else topic.changes))
        found = self._subscriptions.get_many(changed, transactional=True)
        if subscribers is None or not 0 < topic.version - subscribers.topic.version <= len(topic.changes):
            subscribers = TopicSubscribers(topic, self._subscriptions.of_topic(topic.id))
        for subscription_id in changed:
            subscribers.replace(subscription_id, found.get(subscription_id))
        subscribers.topic = topic
        return subscribers

    def _keep(self, subscribers: TopicSubscribers) -> None:
        with self._lock:
            self._cached.pop(subscribers.topic.id, None)
            held = sum(len(other.by_id) for other in self._cached.values())
            while len(self._cached) >= MAX_CACHED_TOPICS or held > MAX_CACHED_SUBSCRIPTIONS:
                held -= len(self._cached.pop(next(iter(self._cached))).by_id)
            self._cached[subscribers.topic.id] = subscribers
