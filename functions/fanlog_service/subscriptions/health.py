"""What the service observes of a push subscription, and the job that keeps observing it."""

from msgspec import Struct

from fanlog_service.clock import HOUR
from fanlog_service.jobs.model import Task

# Fewer may be bad messages, which say nothing about the endpoint.
FAILURES_OF_A_DOWN_ENDPOINT = 5
# Failures further apart than this are separate spells. It lets a message a day make one spell.
IDLE_SECONDS = 36 * HOUR


class Health(Struct, frozen=True, omit_defaults=True):
    """What the service has observed of a push subscription's endpoint and backlog."""

    failing_since: float | None = None
    """No attempt has succeeded since."""
    failed_at: float = 0
    """The latest failure, to within an hour."""
    failed_messages: int = 0
    """How many messages, or FIFO groups, have begun to fail since the last success. It is capped."""
    failed_groups: tuple[str, ...] = ()
    """Digests of the FIFO groups that have failed since the last success. It is capped."""
    resumed_at: float = 0
    breaker_open: bool = False
    busy: bool = False
    counts_at_once: bool = False
    """Whether it has too much traffic for its successes to be added up later. See `queues.counters`."""
    halted_at: float | None = None
    emptied: bool = False
    """Whether it is stopped with an empty queue, which needs no watching until a sender wakes it."""
    emptied_at: float = 0
    """Its queue holds nothing older than this."""
    aged_since: float | None = None
    """When the oldest message was queued that has been seen waiting for over a day, as of `aged_seen_at`."""
    aged_seen_at: float = 0
    crowded_since: float | None = None
    """Since when failing messages have nearly filled the queue. See `delivery.crowding`."""
    others_waiting: bool = False
    """Whether there are good messages, which a full queue would hold up."""
    cleared_groups: dict[str, float] = {}
    """FIFO groups whose backlog is becoming dead letters, each with the time up to which it was queued."""
    watch: int = 0
    """Numbers its `Watch` job, so that an earlier one knows to end."""

    @property
    def down(self) -> bool:
        """Whether the endpoint is failing, rather than a few messages."""
        return self.failed_messages >= FAILURES_OF_A_DOWN_ENDPOINT

    def failing_seconds(self, now: float) -> float:
        """A resume starts this again, so that the endpoint gets a fair try."""
        return 0 if self.failing_since is None else now - max(self.failing_since, self.resumed_at)

    def failed_lately(self, now: float) -> bool:
        return self.failing_since is not None and now - max(self.failing_since, self.failed_at) < IDLE_SECONDS


class Watch(Task, frozen=True):
    """Monitor a push subscription for as long as it is halted, failing or has a mapping."""

    kind = "watch"
    subscription_id: str
    number: int
    drained_at: float = 0
    draining: bool = False
    delivered: int = 0
    counted_at: float = 0
    searched: tuple[int, ...] = ()
    """How far each partition has been searched for a message that a blocked group holds up."""
