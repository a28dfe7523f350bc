"""The jobs that remove what a deleted topic or subscription leaves behind."""

from itertools import islice

from fanlog_service.deadletters.inbox import Inbox
from fanlog_service.jobs.model import Job, Step
from fanlog_service.log.store import LogStore
from fanlog_service.platform import Platform
from fanlog_service.queues.counters import CounterStore
from fanlog_service.subscriptions.cursors import CursorStore
from fanlog_service.subscriptions.model import RemoveSubscription
from fanlog_service.subscriptions.store import SubscriptionStore
from fanlog_service.topics.model import RemoveTopic
from fanlog_service.topics.store import TopicStore

SLICE = 50


class Cleanup:
    def __init__(self, platform: Platform) -> None:
        self._topics = TopicStore(platform)
        self._subscriptions = SubscriptionStore(platform)
        self._log = LogStore(platform)
        self._cursors = CursorStore(platform)
        self._inbox = Inbox(platform)
        self._counters = CounterStore(platform)

    def remove_topic(self, task: RemoveTopic, job: Job) -> Step:
        subscriptions = list(islice(self._subscriptions.of_topic(task.topic_id, page_size=SLICE), SLICE))
        for subscription in subscriptions:
            self._subscriptions.delete(subscription.id)
        if len(subscriptions) == SLICE:
            return Step(task, SLICE)
        if topic := self._topics.get(task.topic_id):
            self._log.erase(topic.id, topic.partitions)
            self._topics.erase(topic.id)
        return Step(processed=len(subscriptions))

    def remove_subscription(self, task: RemoveSubscription, job: Job) -> Step:
        """Its dead letters stay, and its attempts expire by themselves."""
        if task.partitions and self._inbox.erase_some(task.subscription_id):
            return Step(task)
        self._cursors.erase(task.subscription_id, task.partitions)
        self._counters.erase(task.subscription_id)
        return Step()
