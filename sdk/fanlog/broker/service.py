"""The Broker's backend over HTTP: a deployment, or a local stack."""

import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from math import ceil
from typing import NamedTuple

from msgspec.structs import asdict

from fanlog.broker.backend import Backend, Fetched, Fields, PullOptions, Subscriber
from fanlog.broker.message import Message
from fanlog.broker.retention import RetentionPolicy
from fanlog.client import Client
from fanlog.client.deliveries import DEFAULT_DLQ, DeadLetter
from fanlog.client.publishing import Draft, Published
from fanlog.client.subscriptions import Progress, Subscription
from fanlog.client.topics import Topic
from fanlog.errors import Forbidden, Invalid, NotFound
from fanlog.records import Position

_REMEMBERED_PUBLISHES = 32


def as_backend(client: Client | Backend) -> Backend:
    return client if isinstance(client, Backend) else ServiceBackend(client)


class _TokenLease(NamedTuple):
    client: Client
    subscription_id: str
    token: str

    def ack(self, through_offset: int | None = None, *, keep_lease: bool = False) -> None:
        self.client.ack(
            self.subscription_id, self.token, through_offset=through_offset, keep_lease=keep_lease
        )

    def nack(self, seconds: int, through_offset: int | None = None) -> None:
        self.client.nack(self.subscription_id, self.token, seconds=seconds, through_offset=through_offset)

    def extend(self, seconds: int) -> None:
        self.client.extend(self.subscription_id, self.token, seconds=seconds)


class ServiceBackend(Backend):
    def __init__(
        self,
        client: Client,
        *,
        caught_up: Callable[[], bool] = lambda: True,
        on_close: Callable[[], object] = lambda: None,
    ) -> None:
        """Only a stack of its own can say, by `caught_up`, whether what others published is in the log."""
        self.client = client
        self._caught_up = caught_up
        self._on_close = on_close
        self._unlogged: deque[tuple[str, str]] = deque(maxlen=_REMEMBERED_PUBLISHES)

    def create_topic(self, name: str, settings: Fields, policy: RetentionPolicy | None) -> Topic:
        if policy is not None:
            raise Invalid(
                400,
                "invalid",
                f"retention: {type(policy).__name__} is code, which only Broker.embedded() can run; "
                "a service takes a fanlog.Retention",
            )
        return self.client.create_topic(name, **settings)

    def resolve_topic(self, name_or_id: str) -> Topic:
        return self.client.resolve_topic(name_or_id)

    def update_topic(self, topic: Topic, settings: Fields) -> Topic:
        return self.client.update_topic(topic.id, **settings)

    def delete_topic(self, topic: Topic) -> None:
        self.client.delete_topic(topic.id)

    def publish(self, topic: Topic, draft: Draft) -> Published:
        published = self.client.publish(topic.id, **asdict(draft))
        self._remember(topic, published)
        return published

    def publish_batch(self, topic: Topic, drafts: Sequence[Draft]) -> list[Published]:
        published = self.client.publish_batch(topic.id, drafts)
        # One call's messages reach the log together.
        self._remember(topic, published[-1])
        return published

    def all_logged(self) -> bool:
        for each in self._unlogged.copy():
            if self._is_unlogged(*each):
                return False
            with suppress(ValueError):
                self._unlogged.remove(each)
        return self._caught_up()

    def subscribe(self, topic: Topic, name: str, start_from: Position | None, settings: Fields) -> Subscriber:
        start = None if start_from is None or self.find_subscription(topic, name) else start_from
        subscribed = self.client.subscribe(topic.id, external_id=name, start_from=start, **settings)
        # Read back, since a subscription that resumes keeps settings that this call does not state.
        return _subscriber(self.client.get_subscription(subscribed.id))

    def find_subscription(self, topic: Topic, name: str) -> Subscriber | None:
        labelled = self.client.list_subscriptions(topic.id, external_id=name)
        return next((_subscriber(each) for each in labelled if each.protocol == "pull"), None)

    def update_subscription(self, subscription_id: str, settings: Fields) -> None:
        self.client.update_subscription(subscription_id, **settings)

    def unsubscribe(self, subscription_id: str) -> None:
        self.client.unsubscribe(subscription_id)

    def progress(self, subscription_id: str) -> Progress:
        return self.client.get_subscription(subscription_id).progress or Progress()

    def seek(self, subscription_id: str, to: Position) -> None:
        self.client.seek(subscription_id, to)

    def pull(
        self, subscription_id: str, topic_name: str, options: PullOptions, stop: threading.Event | None = None
    ) -> Fetched:
        pulled = self.client.pull(
            subscription_id,
            max_messages=options.max_messages,
            wait_seconds=ceil(options.wait_seconds),
            ack_deadline_seconds=options.ack_deadline_seconds,
        )
        lease = _TokenLease(self.client, subscription_id, pulled.ack_token) if pulled.ack_token else None
        return Fetched(
            [Message.from_log(topic_name, each) for each in pulled.messages], lease, pulled.skipped
        )

    def interrupt(self, topic_id: str) -> None:
        """A long poll has to run out, or the service would lease the next message to nobody."""

    def list_dead_letters(self, dlq: str, subscription_id: str | None) -> Iterator[DeadLetter]:
        return self.client.list_dead_letters(dlq, subscription_id=subscription_id)

    def redrive(self, dlq: str, subscription_id: str | None, dead_letter_ids: Sequence[str] | None) -> int:
        job = self.client.redrive(dlq, subscription_id=subscription_id, dead_letter_ids=dead_letter_ids)
        return self.client.wait_for_job(job.id).processed

    def delete_dead_letter(self, dlq: str, dead_letter_id: str) -> None:
        self.client.delete_dead_letter(dead_letter_id, dlq=dlq)

    def blocks_workers(self) -> bool:
        return False

    def kept_open(self) -> AbstractContextManager[None]:
        return nullcontext()

    def close(self) -> None:
        self._caught_up = lambda: True
        self._on_close()

    def _remember(self, topic: Topic, published: Published) -> None:
        if published.offset is None:
            self._unlogged.append((topic.id, published.id))

    def _is_unlogged(self, topic_id: str, message_id: str) -> bool:
        try:
            return self.client.get_message(topic_id, message_id).offset is None
        except (Forbidden, NotFound):
            return False


def _subscriber(subscription: Subscription) -> Subscriber:
    policy, redrive = subscription.delivery_policy, subscription.redrive_policy
    at_most_once = policy is not None and policy.guarantee == "atMostOnce"
    return Subscriber(subscription.id, at_most_once, redrive.dlq if redrive else DEFAULT_DLQ)
