"""Publishing and handlers in your own process, over SQLite or a Fanlog service."""

import asyncio
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, nullcontext, suppress
from pathlib import Path
from typing import Literal, Self, TypeVar

from msgspec import UNSET, UnsetType
from msgspec.structs import replace

from fanlog.broker.arguments import body_of, check_range, checked_loop, database_file, subscription_settings
from fanlog.broker.backend import Backend, PullOptions, Subscriber
from fanlog.broker.batch import Batch
from fanlog.broker.consumer import Consumer, Pace
from fanlog.broker.lease import logger
from fanlog.broker.message import Handler, Message
from fanlog.broker.retention import EvictionCandidate, RetentionPolicy, custom_policy
from fanlog.broker.service import ServiceBackend, as_backend
from fanlog.client import Client
from fanlog.client.deliveries import DEFAULT_DLQ, DeadLetter
from fanlog.client.publishing import Draft, Published
from fanlog.client.subscriptions import DeliveryPolicy, FilterScope, Progress
from fanlog.client.topics import Retention, Topic
from fanlog.errors import FanlogError, NotFound
from fanlog.records import Attributes, Json, Position, changes, stated

__all__ = ["Batch", "Broker", "Consumer", "EvictionCandidate", "Handler", "Message", "RetentionPolicy"]

T = TypeVar("T")

_LAST_CHANCE_SECONDS = 3
_DRAIN_LOOK_SECONDS = 0.05


class Broker:
    """Topics and subscriptions by name. Threads, and handlers, may share one."""

    def __init__(
        self,
        client: Client | Backend,
        *,
        poll_seconds: int = 5,
        loop: asyncio.AbstractEventLoop | None = None,
    ) -> None:
        """`poll_seconds` is the length of each long poll, and so the longest that an idle stop takes.

        `async` handlers run on `loop`. Without one, each message gets a new loop.
        """
        check_range("poll_seconds", poll_seconds, 1, 20)
        self._backend = as_backend(client)
        self._poll_seconds = poll_seconds
        self._loop = checked_loop(loop)
        self._topics: dict[str, Topic] = {}
        self._subscription_ids: dict[tuple[str, str], str] = {}
        self._consumers: dict[str, Consumer] = {}
        self._lock = threading.RLock()
        self._closed = False
        self._disposable = False

    @classmethod
    def embedded(
        cls, path: str | Path | None = None, *, loop: asyncio.AbstractEventLoop | None = None
    ) -> Self:
        """A Broker wholly in this process: in memory, or in a SQLite file that processes can share."""
        from fanlog.broker.embedded import EmbeddedBackend

        file, loop = database_file(path), checked_loop(loop)
        broker = cls(EmbeddedBackend(file), poll_seconds=20, loop=loop)
        broker._disposable = file is None
        return broker

    @classmethod
    def local(cls, data: str | Path | None = None, *, loop: asyncio.AbstractEventLoop | None = None) -> Self:
        """A Broker on its own local stack, which ends with it. `data` is a folder to keep the state in."""
        from fanlog.local import LocalStack

        loop = checked_loop(loop)  # Later, nobody would be left to stop the stack.
        with ExitStack() as owned:
            stack = owned.enter_context(LocalStack(data=data))
            client = stack.client()
            backend = ServiceBackend(client, caught_up=stack.caught_up, on_close=owned.pop_all().close)
        broker = cls(backend, poll_seconds=1, loop=loop)
        broker._disposable = data is None
        return broker

    @property
    def client(self) -> Client:
        return self._service().client

    @client.setter
    def client(self, client: Client) -> None:
        self._service().client = client

    @client.deleter
    def client(self) -> None:
        # `mock.patch.object` deletes it, and then sets it again.
        del self._service().client

    def create_topic(
        self,
        name: str,
        *,
        type: Literal["standard", "fifo"] | None = None,
        partitions: int | None = None,
        retention: Retention | RetentionPolicy | None = None,
    ) -> Topic:
        """Create the topic, or return the one of this name. `Conflict` if the stated settings differ."""
        policy = custom_policy(retention)
        settings = stated(type=type, partitions=partitions, retention=retention if policy is None else None)
        topic = self._topics[name] = self._backend.create_topic(name, settings, policy)
        return topic

    def update_topic(self, topic: str, *, retention: Retention | Json) -> Topic:
        """Change the stated limits. To lift one, pass a dict: `retention={"maxMessages": None}`."""
        if custom_policy(retention) is not None:
            raise TypeError("A retention policy of your own is given to create_topic")
        return self._backend.update_topic(self._topic(topic, fresh=True), {"retention": retention})

    def delete_topic(self, topic: str) -> None:
        """Stop the topic's handlers here, then delete it with all its subscriptions."""
        found = self._topic(topic, fresh=True)
        _stop([each for each in self._running() if each.topic_id == found.id], None)
        self._backend.delete_topic(found)
        self._topics = {key: each for key, each in self._topics.copy().items() if each.id != found.id}

    def publish(
        self,
        topic: str,
        payload: bytes | str,
        *,
        headers: Attributes | None = None,
        subject: str | None = None,
        group_id: str | None = None,
        deduplication_id: str | None = None,
        event_type: str | None = None,
        client_ref: str | None = None,
    ) -> Published:
        """Return once the message is durable, without waiting for any handler."""
        draft = Draft(body_of(payload), subject, headers, group_id, deduplication_id, event_type, client_ref)
        return self._on_topic(topic, lambda found: self._backend.publish(found, draft))

    def publish_batch(self, topic: str, messages: Iterable[Draft | bytes | str]) -> list[Published]:
        """Publish up to ten messages in order, all or none. A `Draft` calls its headers `attributes`."""
        if isinstance(messages, str | bytes | Mapping):
            raise TypeError("publish_batch takes several messages; use publish for one")
        given = (each if isinstance(each, Draft) else Draft(each) for each in messages)
        drafts = [replace(draft, body=body_of(draft.body)) for draft in given]
        return self._on_topic(topic, lambda found: self._backend.publish_batch(found, drafts))

    def subscribe(
        self,
        topic: str,
        name: str,
        handler: Handler,
        *,
        start_from: Position | None = None,
        filter_policy: Json | None = None,
        filter_scope: FilterScope | None = None,
        delivery_policy: DeliveryPolicy | Json | None = None,
        dlq: str | None = None,
        buffer_size: int = 10,
        ack_deadline_seconds: int = 30,
        retry_delays_seconds: Sequence[int] = (1, 2, 5, 15, 30, 60),
        event_types: Sequence[str] | None = None,
        loop: asyncio.AbstractEventLoop | None = None,
    ) -> Consumer:
        """Run `handler` on the subscription `name`, which resumes where it left off.

        `start_from` counts only when the subscription is new. The last retry delay repeats.
        """
        on_message = getattr(handler, "on_message", handler)
        if not callable(on_message):
            raise TypeError(f"A handler is a callable, or an object with on_message; not {handler!r}")
        pace = Pace(buffer_size, self._poll_seconds, ack_deadline_seconds, tuple(retry_delays_seconds or ()))
        pace.check()
        loop = checked_loop(loop) or self._loop
        self._check_open()
        settings = subscription_settings(filter_policy, filter_scope, delivery_policy, dlq, event_types)
        found, subscriber = self._subscribe(topic, name, start_from, stated(**settings))
        with self._lock:
            self._check_open()
            if subscriber.id in self._consumers and self._consumers[subscriber.id].running:
                raise ValueError(f"{name!r} already has a handler on {found.name!r} in this Broker")
            consumer = self._consumers[subscriber.id] = Consumer(
                self._backend,
                subscriber.id,
                on_message,
                pace,
                topic_id=found.id,
                topic=found.name,
                name=name,
                at_most_once=subscriber.at_most_once,
                loop=loop,
            )
        return consumer

    def create_subscription(
        self,
        topic: str,
        name: str,
        *,
        start_from: Position | None = None,
        filter_policy: Json | None = None,
        filter_scope: FilterScope | None = None,
        delivery_policy: DeliveryPolicy | Json | None = None,
        dlq: str | None = None,
        event_types: Sequence[str] | None = None,
    ) -> None:
        """`subscribe` without a handler. Its messages collect until you `pull` them, or give it one."""
        settings = subscription_settings(filter_policy, filter_scope, delivery_policy, dlq, event_types)
        self._subscribe(topic, name, start_from, stated(**settings))

    def update_subscription(
        self,
        topic: str,
        name: str,
        *,
        filter_policy: Json | UnsetType | None = UNSET,
        filter_scope: FilterScope | UnsetType | None = UNSET,
        delivery_policy: DeliveryPolicy | Json | UnsetType | None = UNSET,
        dlq: str | UnsetType | None = UNSET,
        event_types: Sequence[str] | UnsetType | None = UNSET,
    ) -> None:
        """Merge in the stated settings; None clears one. Messages that wait keep the filter that they had."""
        settings = changes(
            **subscription_settings(filter_policy, filter_scope, delivery_policy, dlq, event_types)
        )
        subscription_id = self._subscriber(topic, name).id
        self._backend.update_subscription(subscription_id, settings)
        if consumer := self._consumers.get(subscription_id):
            consumer.at_most_once = self._subscriber(topic, name).at_most_once

    def unsubscribe(self, topic: str, name: str) -> None:
        """Stop the handler and delete the subscription. To keep its place, use `Consumer.stop` instead."""
        subscriber = self._subscriber(topic, name)
        _stop([each for each in self._running() if each.subscription_id == subscriber.id], None)
        self._backend.unsubscribe(subscriber.id)

    def pull(
        self,
        topic: str,
        name: str,
        *,
        max_messages: int = 10,
        wait_seconds: float = 0,
        ack_deadline_seconds: int = 30,
    ) -> Batch:
        """Take the subscription's next messages, waiting up to `wait_seconds` for the first."""
        check_range("max_messages", max_messages, 1, 100)
        check_range("ack_deadline_seconds", ack_deadline_seconds, 1, 3600)
        if not 0 <= wait_seconds <= 20:
            raise ValueError(f"wait_seconds takes 0 to 20, not {wait_seconds!r}")
        options = PullOptions(max_messages, wait_seconds, ack_deadline_seconds)
        with suppress(NotFound):
            if known := self._subscription_ids.get((topic, name)):
                return Batch(self._backend.pull(known, self._topic(topic).name, options))
        # It is new to this Broker, or was deleted and perhaps created again.
        found = self._subscription_ids[topic, name] = self._subscriber(topic, name).id
        return Batch(self._backend.pull(found, self._topic(topic).name, options))

    def seek(self, topic: str, name: str, to: Position) -> None:
        """Move the subscription. What was handed out and not acknowledged no longer counts."""
        subscriber = self._subscriber(topic, name)
        consumer = self._consumers.get(subscriber.id)
        with consumer.discarding_buffer() if consumer else nullcontext():
            self._backend.seek(subscriber.id, to)

    def progress(self, topic: str, name: str) -> Progress:
        """The backlog, and each partition's committed and end offsets."""
        return self._backend.progress(self._subscriber(topic, name).id)

    def list_dead_letters(
        self, topic: str | None = None, name: str | None = None, *, dlq: str | None = None
    ) -> Iterator[DeadLetter]:
        """Those of one subscription, or else all in a queue."""
        return self._backend.list_dead_letters(*self._letters_of(topic, name, dlq))

    def redrive(
        self,
        topic: str | None = None,
        name: str | None = None,
        *,
        dlq: str | None = None,
        dead_letter_ids: Sequence[str] | None = None,
    ) -> int:
        """Hand dead letters to their subscriptions again, ahead of the log. Returns how many."""
        return self._backend.redrive(*self._letters_of(topic, name, dlq), dead_letter_ids)

    def delete_dead_letter(self, dead_letter_id: str, *, dlq: str = DEFAULT_DLQ) -> None:
        self._backend.delete_dead_letter(dlq, dead_letter_id)

    def drain(self, timeout: float) -> bool:
        """Wait for the handlers to catch up, also with what was just published. False if time ran out."""
        if any(each.needs_this_thread for each in self._running()):
            raise RuntimeError(
                "drain would block its handlers' loop; use asyncio.to_thread(broker.drain, ...)"
            )
        deadline, pause = time.monotonic() + timeout, 0.001
        while not self._is_drained():
            if time.monotonic() >= deadline:
                return False
            time.sleep(pause)
            pause = min(2 * pause, _DRAIN_LOOK_SECONDS)
        return True

    def close(self, timeout: float | None = None) -> None:
        """Pull no more, and wait for the handlers to finish what is in hand: at most `timeout`, if given."""
        with self._lock:
            self._closed = True
        try:
            _stop(self._running(), timeout)
        finally:
            self._backend.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: object, *_: object) -> None:
        try:
            if any(each.needs_this_thread for each in self._running()):
                logger.warning(
                    "Leaving `with` on the handlers' loop cancels them; `async with` lets them finish"
                )
            # A log that is kept nowhere ends here, so a short script would see no message at all.
            elif self._disposable and error is None and self._running():
                with suppress(FanlogError):
                    self.drain(_LAST_CHANCE_SECONDS)
        finally:
            self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, error: object, *_: object) -> None:
        await asyncio.to_thread(self.__exit__, error)

    def _service(self) -> ServiceBackend:
        if not isinstance(self._backend, ServiceBackend):
            raise AttributeError("An embedded Broker has no client, since it talks to no service")
        return self._backend

    def _is_drained(self) -> bool:
        def look() -> list[Progress | None]:
            return [each.caught_up() for each in self._running()] if self._backend.all_logged() else [None]

        first = look()
        # A handler may have published to a topic just after that topic's own handler was looked at.
        return None not in first and (len(first) < 2 or look() == first)

    def _check_open(self) -> None:
        if self._closed:
            raise FanlogError("This Broker is closed")

    def _running(self) -> list[Consumer]:
        with self._lock:
            return [each for each in self._consumers.values() if each.running]

    def _topic(self, name_or_id: str, *, fresh: bool = False) -> Topic:
        if not isinstance(name_or_id, str):
            raise TypeError(f"A topic is given by its name or id; not {name_or_id!r}")
        topic = None if fresh else self._topics.get(name_or_id)
        if topic is None:
            topic = self._topics[name_or_id] = self._backend.resolve_topic(name_or_id)
        return topic

    def _on_topic(self, name_or_id: str, act: Callable[[Topic], T]) -> T:
        try:
            return act(self._topic(name_or_id))
        except NotFound:
            # The name may have been deleted and created again, under a new id.
            return act(self._topic(name_or_id, fresh=True))

    def _subscribe(
        self, topic: str, name: str, start_from: Position | None, settings: dict[str, object]
    ) -> tuple[Topic, Subscriber]:
        if not name:
            raise ValueError("A subscription needs a name")
        found = self._topic(topic, fresh=True)
        return found, self._backend.subscribe(found, name, start_from, settings)

    def _subscriber(self, topic: str, name: str) -> Subscriber:
        if subscriber := self._backend.find_subscription(self._topic(topic, fresh=True), name):
            return subscriber
        raise NotFound(404, "NotFound", f"Topic {topic!r} has no subscription {name!r}")

    def _letters_of(self, topic: str | None, name: str | None, dlq: str | None) -> tuple[str, str | None]:
        """The queue, and the subscription's id."""
        if topic is None and name is None:
            return dlq or DEFAULT_DLQ, None
        if topic is None or name is None:
            raise TypeError("Give both a topic and a subscription's name, or neither")
        subscriber = self._subscriber(topic, name)
        return dlq or subscriber.dlq, subscriber.id


def _stop(consumers: list[Consumer], timeout: float | None) -> None:
    # All are told first, so that their last polls run out side by side.
    for consumer in consumers:
        consumer.request_stop()
    deadline = None if timeout is None else time.monotonic() + timeout
    for consumer in consumers:
        consumer.stop(None if deadline is None else max(0, deadline - time.monotonic()))
