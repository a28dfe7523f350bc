"""Lifecycle events. Whoever notices one starts a job, so only the jobs function needs to publish."""

from typing import Literal

from fanlog_service.clock import MINUTE
from fanlog_service.ids import digest
from fanlog_service.jobs.model import Task
from fanlog_service.jobs.store import JobStore
from fanlog_service.platform import Platform
from fanlog_service.subscriptions.model import Subscription

EventType = Literal["subscription.disabled", "subscription.deadLettered", "subscription.dropped"]


class PublishEvent(Task, frozen=True):
    kind = "announce"
    subscription_id: str
    type: EventType
    reason: str


class LifecycleEvents:
    def __init__(self, platform: Platform) -> None:
        self._clock = platform.clock
        self._jobs = JobStore(platform)

    def emit(self, subscription: Subscription, event: EventType, reason: str) -> None:
        if subscription.settings.events_topic_id:
            # A job starts only once under one id, which is the rate limit: one of each type a minute.
            name = digest(subscription.id, event, self._clock.now() // MINUTE)
            self._jobs.start(PublishEvent(subscription.id, event, reason), job_id=f"job_{name}")
