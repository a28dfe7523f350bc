"""What the service observes of a push subscription, and the job that keeps observing it."""

from msgspec import Struct

from fanlog_service.jobs.model import Task


class Health(Struct, frozen=True, omit_defaults=True):
    """What the service has observed of a push subscription's endpoint and backlog."""

    failing_since: float | None = None
    breaker_open: bool = False
    busy: bool = False
    halted_at: float | None = None
    aged_since: float | None = None
    """When the oldest message was queued that has been seen waiting for over a day, as of `aged_seen_at`."""
    aged_seen_at: float = 0
    watch: int = 0
    """Numbers its `Watch` job, so that an earlier one knows to end."""


class Watch(Task, frozen=True):
    """Monitor a push subscription for as long as it is halted, failing or busy."""

    kind = "watch"
    subscription_id: str
    number: int
    drained_at: float = 0
    draining: bool = False
    delivered: int = 0
    counted_at: float = 0
