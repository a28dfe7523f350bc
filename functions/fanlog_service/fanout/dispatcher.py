"""Fan-out's two ways in: the Messages table's stream, and the jobs that carry on what it leaves."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from fanlog_service.aws.batches import Failures, Record, failures, ids_of, image_of, report_failure
from fanlog_service.aws.items import Item
from fanlog_service.fanout.fifo import FifoFanOut
from fanlog_service.fanout.sequencing import SequenceQueue
from fanlog_service.fanout.slices import start_once
from fanlog_service.fanout.standard import StandardFanOut
from fanlog_service.fanout.ttl import TtlExtender
from fanlog_service.jobs.fanout import FanOut
from fanlog_service.jobs.model import Job, Step
from fanlog_service.jobs.store import JobStore
from fanlog_service.messages.model import Message
from fanlog_service.messages.store import MessageStore, messages_in
from fanlog_service.platform import Platform
from fanlog_service.subscriptions.cache import SubscriptionCache


class Dispatcher:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._cache = SubscriptionCache(platform)
        self._standard = StandardFanOut(platform)
        self._fifo = FifoFanOut(platform, self._cache)
        self._sequence = SequenceQueue(platform)
        self._messages = MessageStore(platform)
        self._ttl_extender = TtlExtender(platform)
        self._jobs = JobStore(platform)

    def __call__(self, event: dict[str, Any]) -> Failures:
        records: dict[str, list[Record]] = defaultdict(list)
        items: dict[str, list[Item]] = defaultdict(list)
        messages: dict[str, dict[str, Message]] = defaultdict(dict)
        failed: list[Record] = []
        for record in event["Records"]:
            try:
                item = image_of(record)
                published = messages_in(item)
            except Exception:
                report_failure(self._platform.telemetry, "record failed", **ids_of(record))
                failed.append(record)
            else:
                topic_id = published[0].topic_id
                records[topic_id].append(record)
                items[topic_id].append(item)
                messages[topic_id].update((message.id, message) for message in published)

        def failing(topic_id: str) -> list[Record]:
            try:
                self._dispatch(topic_id, list(messages[topic_id].values()))
                if topic := self._cache.last_seen(topic_id):
                    self._ttl_extender.extend(topic, items[topic_id])
            except Exception:
                ids = {"topic_id": topic_id, "message_ids": list(messages[topic_id])}
                report_failure(self._platform.telemetry, "fan-out failed", **ids)
                return records[topic_id]
            return []

        return failures(sum(self._platform.parallel(failing, records), failed))

    def resume(self, task: FanOut, job: Job) -> Step:
        # A confirmation, a seek or a grant starts its catching up in the transaction that raises the version.
        subscribers = self._cache.load(task.topic_id, transactional=bool(task.partitions))
        only = subscribers.entitled(task.only) if subscribers and task.only else None
        if subscribers is None:
            return Step()
        if task.only and not only:
            revoked = subscribers.by_id.get(task.only)
            return self._fifo.release_cursors(revoked, task, job) if revoked and revoked.fifo else Step()
        if subscribers.topic.fifo:
            if only:
                return self._fifo.catch_up(subscribers, only, task, job)
            return Step(self._fifo.run_slice(task.topic_id, task.partitions, task.after))
        stored = self._messages.get_many(task.message_ids)
        messages = [stored[message_id] for message_id in task.message_ids if message_id in stored]
        if only:
            return self._standard.retry(only, messages, task, job)
        return Step(self._standard.run_slice(subscribers, messages, task.after))

    def _dispatch(self, topic_id: str, messages: Sequence[Message]) -> None:
        # Only a FIFO message has a place in the log from the start.
        if places := [message.place for message in messages if message.place]:
            partitions = sorted({place.partition for place in places})
            rest = self._fifo.run_slice(topic_id, partitions, triggered_by=places)
        else:
            # The stream promises no order, but readers like to see a batch in the order of its publishing.
            messages = sorted(messages, key=lambda message: message.published_at)
            rest = self._log_and_fan_out(topic_id, messages)
        if rest:
            start_once(self._jobs, rest, [message.id for message in messages])

    def _log_and_fan_out(self, topic_id: str, messages: Sequence[Message]) -> FanOut | None:
        if subscribers := self._cache.load(topic_id):
            self._sequence.append(subscribers.topic, messages)
            # Read again: a subscription that joined before that append may find its history ended
            # without these messages, so it must get them from here.
            subscribers = self._cache.load(topic_id)
        return self._standard.run_slice(subscribers, messages) if subscribers else None
