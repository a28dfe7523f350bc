"""The Broker's backend in this process, on SQLite.

The rules are the service's own: its request models, its filters and its cursors. Only storage is new.
"""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from functools import wraps
from pathlib import Path
from typing import Concatenate, ParamSpec, TypeVar

import msgspec
from msgspec.structs import asdict, replace

from fanlog import errors
from fanlog.broker.backend import Backend, Fetched, Fields, PullOptions, Subscriber
from fanlog.broker.embedded.log import Partition
from fanlog.broker.embedded.puller import Pull
from fanlog.broker.embedded.requests import camel_case, request_of, with_client_errors
from fanlog.broker.embedded.stores import Stores
from fanlog.broker.embedded.subscriptions import Settings, Subscription
from fanlog.broker.embedded.topics import StoredTopic
from fanlog.broker.retention import RetentionPolicy
from fanlog.client.deliveries import DeadLetter
from fanlog.client.publishing import Draft, Published
from fanlog.client.subscriptions import PartitionProgress, Progress
from fanlog.client.topics import Retention, Topic
from fanlog.records import Position, position_json, stated
from fanlog_service.clock import as_datetime
from fanlog_service.errors import Conflict
from fanlog_service.ids import new_id
from fanlog_service.messages import model as messages
from fanlog_service.publishing.rules import Batch, check_draft, check_size
from fanlog_service.subscriptions import leasing
from fanlog_service.topics import model as topics
from fanlog_service.usecases.repeats import require_same
from fanlog_service.usecases.subscription_requests import (
    NewSubscription,
    RedriveRequest,
    Seek,
    SubscriptionPatch,
)
from fanlog_service.usecases.topic_requests import NewTopic, TopicPatch
from fanlog_service.web.model import is_topic_name
from fanlog_service.web.patch import patched

P = ParamSpec("P")
T = TypeVar("T")
_Method = Callable[Concatenate["EmbeddedBackend", P], T]


def _one_change(method: _Method[P, T]) -> _Method[P, T]:
    """Runs it as one transaction, after which every waiting pull looks again."""

    @wraps(method)
    @with_client_errors
    def transact(self: "EmbeddedBackend", /, *args: P.args, **kwargs: P.kwargs) -> T:
        result = self._database.write(lambda: method(self, *args, **kwargs))
        self._waiters.wake_all()
        return result

    return transact


class EmbeddedBackend(Backend):
    def __init__(self, path: Path | None, now: Callable[[], float] = time.time) -> None:
        self._stores = stores = Stores(path, now)
        self._now = now
        self._database = stores.database
        self._topics = stores.topics
        self._log = stores.log
        self._subscriptions = stores.subscriptions
        self._dead_letters = stores.dead_letters
        self._waiters = stores.waiters

    @_one_change
    def create_topic(self, name: str, settings: Fields, policy: RetentionPolicy | None) -> Topic:
        request = request_of({"name": name, **settings})
        wanted = request.json(NewTopic)
        kind = wanted.type or "standard"
        draft = StoredTopic(
            new_id("top", self._stores.rng),
            wanted.name,
            kind,
            wanted.partitions or topics.DEFAULT_PARTITIONS[kind],
            as_datetime(self._now()),
            Retention(**asdict(wanted.retention or topics.Retention())) if policy is None else None,
        )
        topic = self._topics.named(name) or draft
        if topic is draft:
            self._topics.add(topic)
        if (policy is not None and topic.retention) or (wanted.retention and not topic.retention):
            raise Conflict(f"retention: the topic {name} already exists with a different kind")
        existing = NewTopic(name, topic.type, topic.partitions, _limits(topic))
        require_same(wanted, existing, f"the topic {name}", request.stated_settings())
        if policy is not None:
            self._log.policies[topic.id] = policy
        return topic.view(created=topic is draft)

    def resolve_topic(self, name_or_id: str) -> Topic:
        topic = (
            self._database.read(lambda: self._topics.find(name_or_id)) if is_topic_name(name_or_id) else None
        )
        if topic is None:
            raise errors.NotFound(404, "NotFound", f"There is no topic {name_or_id!r}")
        return topic.view()

    @_one_change
    def update_topic(self, topic: Topic, settings: Fields) -> Topic:
        patch = request_of(settings).json(TopicPatch)
        # First, or looser limits would bring back what has expired and not been looked at.
        self._log.evict_topic(topic.id, self._now())
        old = self._topics.get(topic.id)
        if old.retention is None:
            raise Conflict(f"retention: the topic {old.name} has a policy in code; give create_topic another")
        new = replace(old, retention=Retention(**asdict(patched(_limits(old), patch.retention, "retention"))))
        self._topics.save(new)
        self._log.evict_topic(topic.id, self._now())
        return new.view()

    @_one_change
    def delete_topic(self, topic: Topic) -> None:
        self._topics.delete(topic.id)
        self._log.policies.pop(topic.id, None)

    @with_client_errors
    def publish(self, topic: Topic, draft: Draft) -> Published:
        checked = request_of(draft.to_json()).json(messages.Draft)
        return self._append(topic, {"": checked})[0]

    @with_client_errors
    def publish_batch(self, topic: Topic, drafts: Sequence[Draft]) -> list[Published]:
        batch = request_of({"messages": [draft.to_json() for draft in drafts]}).json(Batch)
        return self._append(topic, {f"messages[{n}].": draft for n, draft in enumerate(batch.messages)})

    def all_logged(self) -> bool:
        return True

    @_one_change
    def subscribe(self, topic: Topic, name: str, start_from: Position | None, settings: Fields) -> Subscriber:
        given = stated(protocol="pull", externalId=name, startFrom=position_json(start_from))
        request = request_of(given | camel_case(settings))
        wanted = request.json(NewSubscription)
        chosen = Settings.of(wanted, topic.type == "fifo")
        if existing := self._subscriptions.named(topic.id, name):
            existing.settings.require_repeat(wanted, request.stated_settings())
            return _subscriber(existing)
        self._topics.get(topic.id)
        partitions = self._log.evict_topic(topic.id, self._now())
        offsets = self._log.offsets_at(partitions, wanted.start_from or "latest", "startFrom")
        subscription_id = new_id("sub", self._stores.rng)
        self._subscriptions.add(subscription_id, topic.id, name)
        self._subscriptions.save(subscription_id, chosen)
        for each in partitions:
            cursor = leasing.restarted(None, 0, offsets.get(each.number, each.end))
            self._subscriptions.move(subscription_id, each, cursor)
        return Subscriber(subscription_id, chosen.policy.at_most_once, chosen.dlq)

    def find_subscription(self, topic: Topic, name: str) -> Subscriber | None:
        found = self._database.read(lambda: self._subscriptions.named(topic.id, name))
        return _subscriber(found) if found else None

    @_one_change
    def update_subscription(self, subscription_id: str, settings: Fields) -> None:
        patch = request_of(camel_case(settings)).json(SubscriptionPatch)
        subscription = self._subscriptions.get(subscription_id)
        old = subscription.settings
        new = old.patched(patch, self._topics.get(subscription.topic_id).type == "fifo")
        places = self._places(subscription)
        # What the old bound has dropped stays dropped.
        for partition, cursor in places:
            self._subscriptions.move(subscription_id, partition, cursor)
        periods = old.earlier_filters
        if msgspec.json.encode(new.filter) != msgspec.json.encode(old.filter):
            periods += ((tuple(partition.end for partition, _ in places), old.filter),)
        needed = (x for x in periods if any(c.committed < x[0][p.number] for p, c in places))
        self._subscriptions.save(subscription_id, replace(new, earlier_filters=tuple(needed)))

    @_one_change
    def unsubscribe(self, subscription_id: str) -> None:
        subscription = self._subscriptions.get(subscription_id)
        self._subscriptions.delete(subscription_id)
        self._log.evict_topic(subscription.topic_id, self._now())

    @with_client_errors
    def progress(self, subscription_id: str) -> Progress:
        return self._database.write(lambda: self._progress(subscription_id), synced=False)

    def _progress(self, subscription_id: str) -> Progress:
        places = self._places(self._subscriptions.get(subscription_id))
        dead_lettered, redelivered = self._subscriptions.counts(subscription_id)
        waiting, redriven = self._dead_letters.counts(subscription_id)
        return Progress(
            backlog=redriven + sum(partition.end - cursor.committed for partition, cursor in places),
            delivered=redelivered + sum(cursor.delivered for _, cursor in places),
            dropped=sum(cursor.dropped for _, cursor in places),
            dead_lettered=dead_lettered,
            dead_letters_waiting=waiting,
            partitions=[PartitionProgress(p.number, cursor.committed, p.end) for p, cursor in places],
        )

    @_one_change
    def seek(self, subscription_id: str, to: Position) -> None:
        position = request_of({"to": position_json(to)}).json(Seek).to
        subscription = self._subscriptions.get(subscription_id)
        partitions = self._log.evict_topic(subscription.topic_id, self._now())
        offsets = self._log.offsets_at(partitions, position, "to")
        for each, old in zip(partitions, self._subscriptions.cursors(subscription_id), strict=True):
            moved = leasing.restarted(old, old.epoch + 1, offsets.get(each.number, old.committed))
            self._subscriptions.move(subscription_id, each, moved)
        # What a seek asks for goes through today's filter.
        periods = tuple(
            (tuple(0 if number in offsets else end for number, end in enumerate(ends)), earlier)
            for ends, earlier in subscription.settings.earlier_filters
        )
        self._subscriptions.save(subscription_id, replace(subscription.settings, earlier_filters=periods))

    @with_client_errors
    def pull(
        self, subscription_id: str, topic_name: str, options: PullOptions, stop: threading.Event | None = None
    ) -> Fetched:
        return Pull(self._stores, subscription_id, topic_name, options).run(stop)

    def interrupt(self, topic_id: str) -> None:
        self._waiters.wake(topic_id)

    def list_dead_letters(self, dlq: str, subscription_id: str | None) -> Iterator[DeadLetter]:
        after = 0
        while page := self._page_of_letters(dlq, subscription_id, after):
            yield from page.values()
            after = max(page)

    @_one_change
    def redrive(self, dlq: str, subscription_id: str | None, dead_letter_ids: Sequence[str] | None) -> int:
        chosen = request_of(stated(deadLetterIds=dead_letter_ids)).json(RedriveRequest).dead_letter_ids
        return self._dead_letters.redrive(dlq, subscription_id, chosen)

    @_one_change
    def delete_dead_letter(self, dlq: str, dead_letter_id: str) -> None:
        self._dead_letters.delete(dlq, dead_letter_id)

    def blocks_workers(self) -> bool:
        return self._database.in_use_by_this_thread

    def kept_open(self) -> AbstractContextManager[None]:
        return self._database.kept_open()

    def close(self) -> None:
        self._database.close()
        self._waiters.wake_all()

    def _append(self, topic: Topic, by_field: dict[str, messages.Draft]) -> list[Published]:
        for field, draft in by_field.items():
            check_draft(draft, topic.type == "fifo", field)
        drafts = list(by_field.values())
        contents = [messages.Content.of(draft) for draft in drafts]
        check_size(contents)
        self._stores.sweep_if_due()
        published = self._database.write(
            lambda: self._log.append(topic.topic_id, topic.partitions, drafts, contents, self._now())
        )
        self._waiters.wake(topic.topic_id)
        return published

    def _places(self, subscription: Subscription) -> list[tuple[Partition, leasing.Cursor]]:
        """Each partition, and the cursor as the next pull would find it."""
        now, bound = self._now(), subscription.settings.policy.max_backlog
        partitions = self._log.evict_topic(subscription.topic_id, now)
        return [
            (p, cursor if cursor.held(now) else leasing.caught_up(cursor, p.earliest, p.end, bound))
            for p, cursor in zip(partitions, self._subscriptions.cursors(subscription.id), strict=True)
        ]

    @with_client_errors
    def _page_of_letters(self, dlq: str, subscription_id: str | None, after: int) -> dict[int, DeadLetter]:
        return self._database.read(lambda: self._dead_letters.page(dlq, subscription_id, after))


def _limits(topic: StoredTopic) -> topics.Retention:
    return topics.Retention(**asdict(topic.retention)) if topic.retention else topics.Retention()


def _subscriber(subscription: Subscription) -> Subscriber:
    return Subscriber(subscription.id, subscription.settings.policy.at_most_once, subscription.settings.dlq)
