"""What a Broker needs of the place where its log is kept: a service, or SQLite in this process."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Protocol, runtime_checkable

from fanlog.broker.message import Message
from fanlog.broker.retention import RetentionPolicy
from fanlog.client.deliveries import DeadLetter
from fanlog.client.publishing import Draft, Published
from fanlog.client.subscriptions import Progress
from fanlog.client.topics import Topic
from fanlog.records import Position

Fields = dict[str, Any]
"""Settings by their names in the client, such as `filter_policy`. Those left out are not stated."""


class Subscriber(NamedTuple):
    id: str
    at_most_once: bool
    dlq: str


class PullOptions(NamedTuple):
    max_messages: int
    wait_seconds: float
    ack_deadline_seconds: int


class Lease(Protocol):
    """One pull's hold on its messages. Each call raises `Conflict` once the lease has passed on."""

    def ack(self, through_offset: int | None = None, *, keep_lease: bool = False) -> None: ...

    def nack(self, seconds: int, through_offset: int | None = None) -> None: ...

    def extend(self, seconds: int) -> None: ...


class Fetched(NamedTuple):
    messages: list[Message]
    lease: Lease | None = None
    skipped: int = 0


@runtime_checkable
class Backend(Protocol):
    """Each call means what its namesake in `fanlog.Client` does, and raises the same errors."""

    def create_topic(self, name: str, settings: Fields, policy: RetentionPolicy | None) -> Topic: ...

    def resolve_topic(self, name_or_id: str) -> Topic: ...

    def update_topic(self, topic: Topic, settings: Fields) -> Topic: ...

    def delete_topic(self, topic: Topic) -> None: ...

    def publish(self, topic: Topic, draft: Draft) -> Published: ...

    def publish_batch(self, topic: Topic, drafts: Sequence[Draft]) -> list[Published]: ...

    def all_logged(self) -> bool:
        """Whether every message that is known to have been accepted has joined the backlogs."""

    def subscribe(self, topic: Topic, name: str, start_from: Position | None, settings: Fields) -> Subscriber:
        """`start_from` counts only for a new one."""

    def find_subscription(self, topic: Topic, name: str) -> Subscriber | None: ...

    def update_subscription(self, subscription_id: str, settings: Fields) -> None: ...

    def unsubscribe(self, subscription_id: str) -> None: ...

    def progress(self, subscription_id: str) -> Progress: ...

    def seek(self, subscription_id: str, to: Position) -> None: ...

    def pull(
        self, subscription_id: str, topic_name: str, options: PullOptions, stop: threading.Event | None = None
    ) -> Fetched:
        """Where it can, it ends its wait early when `stop` has been set and `interrupt` called."""

    def interrupt(self, topic_id: str) -> None: ...

    def list_dead_letters(self, dlq: str, subscription_id: str | None) -> Iterator[DeadLetter]: ...

    def redrive(self, dlq: str, subscription_id: str | None, dead_letter_ids: Sequence[str] | None) -> int:
        """Returns how many, once all are back with their subscriptions."""

    def delete_dead_letter(self, dlq: str, dead_letter_id: str) -> None: ...

    def blocks_workers(self) -> bool:
        """Whether they wait for a call that this thread has begun, as in a signal handler."""

    def kept_open(self) -> AbstractContextManager[None]:
        """For a worker, whose last acknowledgement may come after `close`."""

    def close(self) -> None: ...
