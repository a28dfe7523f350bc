"""Handlers in your own process, over pull subscriptions."""

import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Literal, Self

from fanlog.broker.consumer import Consumer, Pace
from fanlog.broker.message import Handler, Message
from fanlog.client import Client
from fanlog.client.publishing import Published
from fanlog.client.subscriptions import DeliveryPolicy, FilterScope, Progress, RedrivePolicy, Subscription
from fanlog.client.topics import Retention, Topic
from fanlog.errors import FanlogError, Forbidden, NotFound
from fanlog.records import Attributes, Json, Position

__all__ = ["Broker", "Consumer", "Handler", "Message"]

_REMEMBERED_PUBLISHES = 32
_LAST_CHANCE_SECONDS = 3


class Broker:
    """Topics and subscriptions by name. Threads, and handlers, may share one."""

    def __init__(self, client: Client, *, poll_seconds: int = 5) -> None:
        """`poll_seconds` is the length of each long poll, and so the longest that an idle stop takes."""
        _check_range("poll_seconds", poll_seconds, 1, 20)
        self.client = client
        self._poll_seconds = poll_seconds
        self._topics: dict[str, Topic] = {}
        self._consumers: dict[str, Consumer] = {}
        self._lock = threading.Lock()
        self._closed = False
        self._owned = ExitStack()
        self._unlogged: deque[tuple[str, str]] = deque(maxlen=_REMEMBERED_PUBLISHES)
        self._disposable = False
        # Only a stack of its own can tell a Broker of messages that others published, or an earlier run.
        self._all_logged: Callable[[], bool] = lambda: True

    @classmethod
    def local(cls, data: str | Path | None = None) -> Self:
        """A Broker on its own local stack, which ends with it. `data` is a folder to keep the state in."""
        from fanlog.local import LocalStack

        with ExitStack() as owned:
            stack = owned.enter_context(LocalStack(data=data))
            broker = cls(stack.client(), poll_seconds=1)
            broker._owned = owned.pop_all()
            broker._disposable = data is None
            broker._all_logged = stack.caught_up
        return broker

    def create_topic(
        self,
        name: str,
        *,
        type: Literal["standard", "fifo"] | None = None,
        partitions: int | None = None,
        retention: Retention | None = None,
    ) -> Topic:
        """Create the topic, or return the one of this name. `Conflict` if the stated settings differ."""
        topic = self.client.create_topic(name, type=type, partitions=partitions, retention=retention)
        self._topics[name] = topic
        return topic

    def delete_topic(self, topic: str) -> None:
        """Stop the topic's handlers here, then delete it with all its subscriptions."""
        found = self._topic(topic, fresh=True)
        _stop([each for each in self._running() if each.topic_id == found.id], None)
        self.client.delete_topic(found.id)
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
        if isinstance(payload, bytes):
            # As text it is a quarter smaller than in base64, and body filters and webhooks can read it.
            with suppress(UnicodeDecodeError):
                payload = payload.decode()

        def publish_to(found: Topic) -> Published:
            published = self.client.publish(
                found.id,
                payload,
                subject=subject,
                attributes=headers,
                group_id=group_id,
                deduplication_id=deduplication_id,
                event_type=event_type,
                client_ref=client_ref,
            )
            if published.offset is None:
                self._unlogged.append((found.id, published.id))
            return published

        try:
            return publish_to(self._topic(topic))
        except NotFound:
            # The name may have been deleted and created again, under a new id.
            return publish_to(self._topic(topic, fresh=True))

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
    ) -> Consumer:
        """Run `handler` on the subscription `name`, which resumes where it left off.

        `start_from` counts only when the subscription is new. The last retry delay repeats.
        """
        on_message = getattr(handler, "on_message", handler)
        if not callable(on_message):
            raise TypeError(f"A handler is a callable, or an object with on_message; not {handler!r}")
        _check_range("buffer_size", buffer_size, 1, 100)
        _check_range("ack_deadline_seconds", ack_deadline_seconds, 1, 3600)
        if not name or not retry_delays_seconds:
            raise ValueError("A subscription needs a name and at least one retry delay")
        for delay in retry_delays_seconds:
            _check_range("retry_delays_seconds", delay, 0, 3600)
        self._check_open()

        found = self._topic(topic, fresh=True)
        subscribed = self.client.subscribe(
            found.id,
            external_id=name,
            start_from=None if start_from is None or self._named(found, name) else start_from,
            filter_policy=filter_policy,
            filter_scope=filter_scope,
            delivery_policy=delivery_policy,
            redrive_policy=RedrivePolicy(dlq) if dlq else None,
            event_types=event_types,
        )
        # Read back, since a subscription that resumes keeps settings that this call does not state.
        policy = self.client.get_subscription(subscribed.id).delivery_policy or DeliveryPolicy()
        with self._lock:
            self._check_open()
            if subscribed.id in self._consumers and self._consumers[subscribed.id].running:
                raise ValueError(f"{name!r} already has a handler on {found.name!r} in this Broker")
            consumer = self._consumers[subscribed.id] = Consumer(
                self.client,
                subscribed.id,
                on_message,
                Pace(buffer_size, self._poll_seconds, ack_deadline_seconds, tuple(retry_delays_seconds)),
                topic_id=found.id,
                topic=found.name,
                name=name,
                at_most_once=policy.guarantee == "atMostOnce",
            )
        return consumer

    def unsubscribe(self, topic: str, name: str) -> None:
        """Stop the handler and delete the subscription. To keep its place, use `Consumer.stop` instead."""
        subscription = self._subscription(topic, name)
        _stop([each for each in self._running() if each.subscription_id == subscription.id], None)
        self.client.unsubscribe(subscription.id)

    def progress(self, topic: str, name: str) -> Progress:
        """The backlog, and each partition's committed and end offsets."""
        return self.client.get_subscription(self._subscription(topic, name).id).progress or Progress()

    def drain(self, timeout: float) -> bool:
        """Wait for the handlers to catch up, also with what was just published. False if time ran out."""
        deadline = time.monotonic() + timeout
        unlogged = list(self._unlogged.copy())
        while True:
            unlogged = [each for each in unlogged if self._is_unlogged(*each)]
            logged = not unlogged and (self._closed or self._all_logged())
            if logged and not any(each.progress().backlog for each in self._running()):
                return True
            if time.monotonic() >= deadline:
                return False
            time.sleep(0.05)

    def close(self, timeout: float | None = None) -> None:
        """Pull no more, and wait for the handlers to finish what is in hand: at most `timeout`, if given."""
        with self._lock:
            self._closed = True
        with self._owned:
            _stop(self._running(), timeout)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: object, *_: object) -> None:
        # A stack with no folder takes its backlog with it, so a short script would see no message at all.
        if self._disposable and error is None and self._running():
            with suppress(FanlogError):
                self.drain(_LAST_CHANCE_SECONDS)
        self.close()

    def _is_unlogged(self, topic_id: str, message_id: str) -> bool:
        try:
            return self.client.get_message(topic_id, message_id).offset is None
        except (Forbidden, NotFound):
            return False

    def _check_open(self) -> None:
        if self._closed:
            raise FanlogError("This Broker is closed")

    def _running(self) -> list[Consumer]:
        with self._lock:
            return [each for each in self._consumers.values() if each.running]

    def _topic(self, name_or_id: str, *, fresh: bool = False) -> Topic:
        topic = None if fresh else self._topics.get(name_or_id)
        if topic is None:
            topic = self._topics[name_or_id] = self.client.resolve_topic(name_or_id)
        return topic

    def _subscription(self, topic: str, name: str) -> Subscription:
        if subscription := self._named(self._topic(topic, fresh=True), name):
            return subscription
        raise NotFound(404, "NotFound", f"Topic {topic!r} has no subscription {name!r}")

    def _named(self, topic: Topic, name: str) -> Subscription | None:
        labelled = self.client.list_subscriptions(topic.id, external_id=name)
        return next((each for each in labelled if each.protocol == "pull"), None)


def _stop(consumers: list[Consumer], timeout: float | None) -> None:
    # All are told first, so that their last polls run out side by side.
    for consumer in consumers:
        consumer.request_stop()
    deadline = None if timeout is None else time.monotonic() + timeout
    for consumer in consumers:
        consumer.stop(None if deadline is None else max(0, deadline - time.monotonic()))


def _check_range(name: str, value: int, least: int, most: int) -> None:
    if not isinstance(value, int) or not least <= value <= most:
        raise ValueError(f"{name} takes whole numbers from {least} to {most}, not {value!r}")
