"""Fan-out's two ways in: the Messages table's stream, and the jobs that carry on what it leaves."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from math import inf
from typing import Any

from msgspec.structs import replace

from fanlog_service.aws.batches import Failures, Record, failures, ids_of, image_of, report_failure
from fanlog_service.aws.clients import AWS_FAILURES, Incomplete
from fanlog_service.aws.items import Item
from fanlog_service.fanout.budgets import BudgetFor, StreamBudgets, job_budget
from fanlog_service.fanout.fifo import FifoFanOut
from fanlog_service.fanout.sequencing import SequenceQueue
from fanlog_service.fanout.slices import start_once
from fanlog_service.fanout.standard import Signer, StandardFanOut
from fanlog_service.fanout.thin_topics import Logged, ThinTopics, is_thin
from fanlog_service.fanout.ttl import REWRITE_SECONDS, TtlExtender
from fanlog_service.jobs.fanout import FanOut, IndexReferences, MoveOrEraseUnlogged
from fanlog_service.jobs.model import Job, Step
from fanlog_service.jobs.store import JobStore
from fanlog_service.messages.model import Message, publication_of
from fanlog_service.messages.references import ReferenceIndex
from fanlog_service.messages.store import MessageStore, has_stale_expiry, messages_in
from fanlog_service.platform import Platform
from fanlog_service.subscriptions.cache import SubscriptionCache
from fanlog_service.subscriptions.subscribers import FiltersTooLarge
from fanlog_service.topics.model import Topic
from fanlog_service.topics.store import TopicStore


@dataclass
class _TopicBatch:
    """One topic's part of a stream batch."""

    records: list[Record] = field(default_factory=list)
    items: list[Item] = field(default_factory=list)
    messages: dict[str, Message] = field(default_factory=dict)

    @cached_property
    def in_order(self) -> list[Message]:
        """The stream promises no order, but readers like to see a batch in the order of its publishing."""
        return sorted(self.messages.values(), key=lambda message: message.published_at)


class Dispatcher:
    def __init__(self, platform: Platform, sign: Signer, max_filter_bytes: float = inf) -> None:
        """A topic whose filters come to more than `max_filter_bytes` is left to a job."""
        self._platform = platform
        self._cache = SubscriptionCache(platform, max_filter_bytes)
        self._standard = StandardFanOut(platform, sign)
        self._fifo = FifoFanOut(platform, self._cache)
        self._sequence = SequenceQueue(platform)
        self._thin_topics = ThinTopics(platform)
        self._messages = MessageStore(platform)
        self._ttl_extender = TtlExtender(platform)
        self._references = ReferenceIndex(platform)
        self._topics = TopicStore(platform)
        self._jobs = JobStore(platform)

    def __call__(self, event: dict[str, Any]) -> Failures:
        batches: dict[str, _TopicBatch] = defaultdict(_TopicBatch)
        failed: list[Record] = []
        for record in event["Records"]:
            try:
                item = image_of(record)
                published = messages_in(item)
            except Exception:
                report_failure(self._platform.telemetry, "record failed", **ids_of(record))
                failed.append(record)
            else:
                batch = batches[published[0].topic_id]
                batch.records.append(record)
                batch.items.append(item)
                batch.messages.update((message.id, message) for message in published)

        budgets = StreamBudgets()

        def failing(topic_id: str, logged: Logged | None = None) -> list[Record]:
            batch = batches[topic_id]
            try:
                if rest := self._dispatch(topic_id, batch, budgets, logged):
                    start_once(self._jobs, rest, list(batch.messages))
                self._index(topic_id, batch.in_order)
            except Exception:
                ids = {"topic_id": topic_id, "message_ids": list(batch.messages)}
                report_failure(self._platform.telemetry, "fan-out not handed to a job", **ids)
                return batch.records
            return []

        def failing_among(topic_ids: list[str]) -> list[Record]:
            if len(topic_ids) == 1:
                return failing(topic_ids[0])
            logged = self._thin_topics.log({topic_id: batches[topic_id].in_order for topic_id in topic_ids})
            # Those that have calls to repeat go last, so that they keep no other waiting for a thread.
            ordered = sorted(topic_ids, key=lambda each: not (each in logged and logged[each].topic))
            results = self._platform.parallel(lambda each: failing(each, logged.get(each)), ordered)
            return [record for records in results for record in records]

        return failures(sum(self._platform.parallel(failing_among, _groups(batches)), failed))

    def resume(self, task: FanOut, job: Job) -> Step:
        if task.only:
            return self._resume_one(task.only, task, job)
        if task.message_ids or task.partitions:
            messages = self._stored(task)
            if task.unlogged:
                # A slice of its own, so that a failure of what follows does not repeat the append.
                return Step(_unless_done(self._log(task, messages)))
            return Step(_unless_done(self._send(task, messages, job_budget, in_job=True)))
        subscribers = self._cache.load(task.topic_id)
        if subscribers and self._ttl_extender.extend(
            subscribers.topic, self._messages.items_of(task.expiring)
        ):
            return Step(task, wait_seconds=REWRITE_SECONDS)
        return Step()

    def index_references(self, task: IndexReferences, job: Job) -> Step:
        topic = self._topics.get(task.topic_id)
        if topic and not topic.deleted:
            self._references.add(topic, self._messages.get_many(task.message_ids).values())
        return Step()

    def _index(self, topic_id: str, messages: Sequence[Message]) -> None:
        """After the sending, which must not wait for it."""
        if not (referenced := [message for message in messages if message.content.client_ref]):
            return
        try:
            if topic := self._cache.last_seen(topic_id):
                self._references.add(topic, referenced)
        except (FiltersTooLarge, *AWS_FAILURES):
            start_once(self._jobs, IndexReferences(topic_id, tuple(message.id for message in referenced)))

    def _dispatch(
        self, topic_id: str, batch: _TopicBatch, budgets: StreamBudgets, logged: Logged | None
    ) -> FanOut | None:
        """Do one slice of a topic's work, and return what is left for a job.

        A failure is left to the job too. Lambda would bring back every later record with a failed one,
        and so repeat the messages of other topics.
        """
        messages = batch.in_order
        task = _all_work(topic_id, messages)
        if logged:
            task = replace(task, unlogged=logged.unlogged)
        try:
            while task.unlogged:
                task = self._log(task, messages)
            budget_for = partial(budgets.for_topic, records=len(batch.records))
            task = self._send(
                task, messages, budget_for, in_job=False, topic=logged.topic if logged else None
            )
            topic = self._cache.last_seen(topic_id)
            if not (topic and any(has_stale_expiry(item, topic) for item in batch.items)):
                task = replace(task, expiring=())
        except FiltersTooLarge:
            pass
        except Exception:
            ids = {"topic_id": topic_id, "message_ids": list(batch.messages)}
            report_failure(self._platform.telemetry, "fan-out failed", **ids)
        return _unless_done(task)

    def _log(self, task: FanOut, messages: Sequence[Message]) -> FanOut:
        """Queue for the log as many of the unlogged messages as SQS takes."""
        subscribers = self._cache.load(task.topic_id)
        if subscribers is None:
            start_once(self._jobs, MoveOrEraseUnlogged(task.topic_id, task.unlogged, untouched=True))
            return replace(task, unlogged=())
        unlogged = set(task.unlogged)
        appending = [message for message in messages if message.id in unlogged]
        unsent = self._sequence.append(subscribers.topic, appending, subscribers.needs_signal)
        if len(unsent) == len(unlogged):
            raise Incomplete("the sequence queue took none of the messages")
        return replace(task, unlogged=unsent)

    def _send(
        self,
        task: FanOut,
        messages: Sequence[Message],
        budget_for: BudgetFor,
        *,
        in_job: bool,
        topic: Topic | None = None,
    ) -> FanOut:
        """Serve the next subscriptions, and return what is left to do. `topic` was read after the append."""
        rest = None
        if task.partitions:
            rest = self._fifo.run_slice(task, budget_for)
        # Read after the append: a subscription that joined before it may find its history ended
        # without these messages, so it must get them from here.
        elif subscribers := self._cache.load_at(topic) if topic else self._cache.load(task.topic_id):
            budget = budget_for(subscribers.topic)
            rest = self._standard.run_slice(subscribers, messages, task, budget, in_job)
        return rest or FanOut(task.topic_id, expiring=task.expiring)

    def _resume_one(self, subscription_id: str, task: FanOut, job: Job) -> Step:
        # A confirmation or a seek starts its catching up in the transaction that raises the version.
        subscribers = self._cache.load(task.topic_id, transactional=bool(task.partitions))
        subscription = subscribers.by_id.get(subscription_id) if subscribers else None
        if subscribers is None or subscription is None:
            return Step()
        if subscription.fifo:
            return self._fifo.catch_up(subscribers, subscription, task, job)
        return self._standard.retry(subscribers.topic, subscription, self._stored(task), task, job)

    def _stored(self, task: FanOut) -> list[Message]:
        stored = self._messages.get_many(task.message_ids)
        return [stored[message_id] for message_id in task.message_ids if message_id in stored]


def _groups(batches: Mapping[str, _TopicBatch]) -> list[list[str]]:
    """The ids of the thin topics together, and each of the others alone."""
    thin = [topic_id for topic_id, batch in batches.items() if is_thin(batch.in_order)]
    others = [[topic_id] for topic_id, batch in batches.items() if not is_thin(batch.in_order)]
    return [thin, *others] if thin else others


def _unless_done(task: FanOut) -> FanOut | None:
    return task if task.message_ids or task.partitions or task.expiring else None


def _all_work(topic_id: str, messages: Sequence[Message]) -> FanOut:
    ids = tuple(message.id for message in messages)
    # The messages of a call share an item, and so a TTL.
    expiring = tuple({publication_of(message_id): message_id for message_id in ids}.values())
    # Only a FIFO message has a place in the log from the start.
    ends = dict(sorted((m.place.partition, m.place.offset + 1) for m in messages if m.place))
    if ends:
        return FanOut(topic_id, partitions=tuple(ends), ends=tuple(ends.values()), expiring=expiring)
    return FanOut(topic_id, ids, unlogged=ids, expiring=expiring)
