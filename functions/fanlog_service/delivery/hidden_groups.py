"""Finds out whether a blocked FIFO group holds up any other.

A full queue shows nothing of what lies behind the blocked group, so the topic's log is searched instead.
"""

from itertools import compress

from msgspec.structs import replace

from fanlog_service.clock import HOUR, MINUTE
from fanlog_service.delivery.rules import group_of
from fanlog_service.filtering.budget import Budget
from fanlog_service.jobs.model import Step
from fanlog_service.log.reader import LogReader, Window
from fanlog_service.log.store import LogStore
from fanlog_service.messages.model import Message
from fanlog_service.platform import Platform
from fanlog_service.queues.attempts import AttemptLog
from fanlog_service.queues.states import DeliveryStateStore
from fanlog_service.subscriptions.acknowledged import AcknowledgedOffsets
from fanlog_service.subscriptions.filter_history import FilterHistory
from fanlog_service.subscriptions.health import Watch
from fanlog_service.subscriptions.matching import AppliedFilter
from fanlog_service.subscriptions.model import Subscription
from fanlog_service.subscriptions.store import SubscriptionStore
from fanlog_service.subscriptions.transitions import MAX_FAILED_GROUPS
from fanlog_service.topics.model import Topic

SLICE = 500
# A queue may have been full for this long before its blocked group was next looked at.
UNNOTICED_SECONDS = HOUR


class HiddenGroups:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._subscriptions = SubscriptionStore(platform)
        self._attempts = AttemptLog(platform)
        self._states = DeliveryStateStore(platform)
        self._filters = FilterHistory(platform)
        self._log = LogStore(platform)
        self._reader = LogReader(platform, AcknowledgedOffsets(platform))

    def search(self, subscription: Subscription, task: Watch) -> Step:
        """Search a slice, and set `others_waiting` on finding a message of a group that is not failing."""
        failing = subscription.health.failed_groups
        # With the list at its cap, a group that is not on it may be failing too.
        if not 0 < len(failing) < MAX_FAILED_GROUPS:
            return Step(task, wait_seconds=MINUTE)
        _, topic = self._subscriptions.with_topic(subscription.id)
        heads = self._log.heads(topic.id, range(topic.partitions))
        ends = [heads[partition].end for partition in range(topic.partitions)]
        searched = list(task.searched or self._starts(subscription, topic, ends))
        if unread := [partition for partition, end in enumerate(ends) if searched[partition] < end]:
            # At random, since a busy partition is never quite read to its end.
            partition = self._platform.rng.choice(unread)
            span = range(searched[partition], min(ends[partition], searched[partition] + SLICE))
            chunk = self._reader.read(topic, partition, span, evicted_too=True)
            messages = [logged.message for logged in chunk.logged]
            wanted = AppliedFilter(subscription, self._filters).wanted(messages, Budget())
            searched[partition] = chunk.start + len(wanted)
            others = [message for message in compress(messages, wanted) if group_of(message) not in failing]
            if others and self._is_untried(subscription, others[-1]):
                self._subscriptions.change(
                    subscription.id, lambda s, _: s.with_health(others_waiting=bool(s.health.crowded_since))
                )
        return Step(replace(task, searched=tuple(searched)), wait_seconds=0 if searched != ends else MINUTE)

    def _is_untried(self, subscription: Subscription, message: Message) -> bool:
        return not (
            self._attempts.prompt_success(subscription.id, message.id)
            or self._states.of_message(subscription.id, message.id)
        )

    def _starts(self, subscription: Subscription, topic: Topic, ends: list[int]) -> list[int]:
        health = subscription.health
        since = min(filter(None, [health.crowded_since, health.failing_since]), default=0) - UNNOTICED_SECONDS
        return self._platform.parallel(
            lambda n: self._reader.first_appended_since(topic, n, Window(0, ends[n]), since), range(len(ends))
        )
