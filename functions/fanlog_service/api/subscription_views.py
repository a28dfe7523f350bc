"""How a subscription is shown."""

from datetime import datetime

from msgspec import UNSET, UnsetType

from fanlog_service.clock import as_datetime
from fanlog_service.filtering.policy import Scope
from fanlog_service.subscriptions.model import Protocol, Status, Subscription
from fanlog_service.subscriptions.policy import DeliveryPolicy
from fanlog_service.topics.model import Topic
from fanlog_service.usecases.progress import Progress
from fanlog_service.usecases.subscription_requests import RedrivePolicy
from fanlog_service.web.model import JsonObject, Model


class SubscriptionView(Model, kw_only=True):
    """`progress` comes with a single subscription, and `signingSecret` only on subscribing."""

    subscription_id: str
    topic_id: str
    account_id: str
    protocol: Protocol
    endpoint: str | None
    external_id: str | None
    status: Status
    status_reason: str | None
    filter_policy: JsonObject | None
    filter_scope: Scope
    delivery_policy: DeliveryPolicy
    redrive_policy: RedrivePolicy
    header_names: tuple[str, ...]
    events_topic_id: str | None
    route_ids: tuple[str, ...]
    failing_since: datetime | None
    breaker_open: bool
    created_at: datetime
    progress: Progress | UnsetType = UNSET
    signing_secret: str | UnsetType = UNSET

    @classmethod
    def of(cls, s: Subscription, topic: Topic) -> "SubscriptionView":
        revoked = not topic.allows(s.account_id, "subscribe")
        return cls(
            subscription_id=s.id,
            topic_id=s.topic_id,
            account_id=s.account_id,
            protocol=s.protocol,
            endpoint=s.endpoint,
            external_id=s.external_id,
            status="Disabled" if revoked else s.status,
            status_reason="the topic's owner revoked the right to subscribe" if revoked else s.status_reason,
            filter_policy=s.settings.filter_policy,
            filter_scope=s.settings.filter_scope,
            delivery_policy=s.policy,
            redrive_policy=RedrivePolicy(s.settings.dlq),
            header_names=s.settings.header_names,
            events_topic_id=s.settings.events_topic_id,
            route_ids=s.settings.route_ids,
            failing_since=as_datetime(s.health.failing_since) if s.health.failing_since else None,
            breaker_open=s.health.breaker_open,
            created_at=as_datetime(s.created_at),
        )
