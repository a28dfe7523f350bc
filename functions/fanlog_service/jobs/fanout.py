"""The tasks that fan-out leaves to jobs."""

from msgspec import Struct

from fanlog_service.jobs.model import Task


class Part(Struct, frozen=True, array_like=True):
    message_ids: tuple[str, ...]
    after: str


class FanOut(Task, frozen=True):
    """Fan-out that failed or did not fit in the stream's invocation, or that one queue refused."""

    kind = "fanOut"
    topic_id: str
    message_ids: tuple[str, ...] = ()
    """For a standard topic."""
    partitions: tuple[int, ...] = ()
    """For a FIFO topic, whose messages are read from the log."""
    after: str = ""
    """Subscriptions are taken in the order of their ids."""
    only: str | None = None
    unlogged: tuple[str, ...] = ()
    """Those of `message_ids` that are still to be appended to the log, before anything is sent."""
    ends: tuple[int, ...] = ()
    """For each of `partitions`, an end that its head must show before anything is sent."""
    expiring: tuple[str, ...] = ()
    """Messages whose TTL may need extending, once all is sent."""
    later: tuple[Part, ...] = ()
    """Messages that were too costly to match with `message_ids`, and take their place in turn."""


class IndexReferences(Task, frozen=True):
    """Messages whose `clientRef` the stream's invocation could not index."""

    kind = "indexReferences"

    topic_id: str
    message_ids: tuple[str, ...]


class MoveOrEraseUnlogged(Task, frozen=True):
    """Messages whose topic was deleted before they reached its log, where no purge could find them."""

    kind = "moveOrEraseUnlogged"

    topic_id: str
    message_ids: tuple[str, ...]
    untouched: bool = False
    """Whether fan-out never saw the topic alive, so they may have been meant for a new one of its name."""
