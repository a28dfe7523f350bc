"""The job that publishes a subscription's lifecycle event to its events topic."""

import msgspec

from fanlog_service.clock import as_datetime
from fanlog_service.jobs.model import Job, Step
from fanlog_service.messages.model import Draft
from fanlog_service.platform import Platform
from fanlog_service.publishing.publisher import Publisher
from fanlog_service.subscriptions.events import PublishEvent
from fanlog_service.subscriptions.store import SubscriptionStore
from fanlog_service.topics.cache import TopicCache


class EventPublisher:
    def __init__(self, platform: Platform) -> None:
        self._subscriptions = SubscriptionStore(platform)
        self._topics = TopicCache(platform)
        self._publisher = Publisher(platform)

    def publish(self, task: PublishEvent, job: Job) -> Step:
        subscription = self._subscriptions.get(task.subscription_id)
        if subscription is None or subscription.settings.events_topic_id is None:
            return Step(skipped=1)
        topic = self._topics.if_allowed(
            subscription.settings.events_topic_id, subscription.account_id, "publish"
        )
        if topic is None:
            return Step(skipped=1)
        event = {
            "type": task.type,
            "subscriptionId": subscription.id,
            "topicId": subscription.topic_id,
            "externalId": subscription.external_id,
            "dlq": subscription.settings.dlq,
            "reason": task.reason,
            "at": as_datetime(job.created_at),
        }
        draft = Draft(
            body=msgspec.json.encode(event).decode(),
            attributes={"type": task.type, "subscriptionId": subscription.id},
            group_id=subscription.id if topic.fifo else None,
            deduplication_id=job.id if topic.fifo else None,
        )
        self._publisher.publish(subscription.account_id, topic, [draft], lifecycle=True)
        return Step(processed=1)
