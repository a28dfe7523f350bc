"""A topic's `DeliveryPolicy` is the default of its HTTP subscriptions, each of which stores the result."""

from contextlib import suppress
from itertools import islice

from msgspec.structs import replace

from fanlog_service.errors import NotFound
from fanlog_service.jobs.model import Job, Step, Task
from fanlog_service.platform import Platform
from fanlog_service.sns import delivery_policy
from fanlog_service.subscriptions.model import WEBHOOKS, Subscription
from fanlog_service.subscriptions.store import SubscriptionStore
from fanlog_service.topics.model import Topic
from fanlog_service.topics.store import TopicStore

SLICE = 100


class ApplyTopicPolicy(Task, frozen=True):
    kind = "applyTopicPolicy"
    topic_id: str
    after: str | None = None


def with_effective_policy(subscription: Subscription, topic: Topic) -> Subscription:
    if subscription.sns is None or subscription.protocol not in WEBHOOKS:
        return subscription
    wanted = delivery_policy.effective(
        subscription.sns.delivery_policy, topic.sns_attributes.get("DeliveryPolicy")
    )
    return subscription.with_settings(
        policy=delivery_policy.applied(subscription.policy, wanted, subscription.sns.applied_policy),
        sns=replace(subscription.sns, applied_policy=delivery_policy.as_text(wanted)),
    )


class TopicPolicies:
    def __init__(self, platform: Platform) -> None:
        self._subscriptions = SubscriptionStore(platform)
        self._topics = TopicStore(platform)

    def apply(self, task: ApplyTopicPolicy, job: Job) -> Step:
        # It waits for the transaction that started this job to show.
        self._topics.transact_get(task.topic_id)
        some = list(islice(self._subscriptions.of_topic(task.topic_id, task.after, SLICE), SLICE))
        for subscription in some:
            if subscription.sns:
                with suppress(NotFound):
                    self._subscriptions.change(subscription.id, with_effective_policy)
        return Step(ApplyTopicPolicy(task.topic_id, some[-1].id) if len(some) == SLICE else None, len(some))
