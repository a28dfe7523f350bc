"""The jobs that publish a subscription's lifecycle event, or an inbound text, to the topic named for it."""

import msgspec

from fanlog_service.clock import as_datetime
from fanlog_service.errors import Throttled
from fanlog_service.ids import digest
from fanlog_service.jobs.model import Job, Step
from fanlog_service.messages.model import Draft
from fanlog_service.platform import Platform
from fanlog_service.publishing.publisher import Publisher
from fanlog_service.receipts.inbound import InboundText, PublishInbound
from fanlog_service.receipts.stores.inbound import InboundStore
from fanlog_service.subscriptions.events import PublishEvent
from fanlog_service.subscriptions.store import SubscriptionStore
from fanlog_service.topics.cache import TopicCache


class EventPublisher:
    def __init__(self, platform: Platform) -> None:
        self._subscriptions = SubscriptionStore(platform)
        self._inbound = InboundStore(platform)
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

    def publish_inbound(self, task: PublishInbound, job: Job) -> Step:
        """If the topic is gone, the text can still be listed."""
        inbound = self._inbound.get(task.inbound_id)
        topic = inbound and self._topics.if_allowed(task.topic_id, inbound.account_id, "publish")
        if not (inbound and topic):
            return Step(skipped=1)
        draft = Draft(
            body=msgspec.json.encode(InboundText.of(inbound)).decode(),
            attributes={"routeId": inbound.route_id, "keyword": inbound.keyword},
            group_id=digest(inbound.reply.sender) if topic.fifo else None,
            deduplication_id=inbound.id if topic.fifo else None,
        )
        try:
            self._publisher.publish(inbound.account_id, topic, [draft])
        except Throttled:
            return Step(task, wait_seconds=1)
        return Step(processed=1)
