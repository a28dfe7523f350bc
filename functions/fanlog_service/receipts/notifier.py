"""Publishes changes of state to routes' status topics. What becomes of them there never touches a state."""

from collections import defaultdict
from collections.abc import Sequence

import msgspec

from fanlog_service.aws.table import chunks
from fanlog_service.errors import Throttled
from fanlog_service.jobs.model import Job, Step, Task
from fanlog_service.jobs.store import JobStore
from fanlog_service.messages.model import Draft
from fanlog_service.platform import Platform
from fanlog_service.publishing.publisher import Publisher
from fanlog_service.publishing.rules import MAX_MESSAGES
from fanlog_service.receipts.effects import Notice
from fanlog_service.receipts.stores.carrier_routes import CarrierRouteStore
from fanlog_service.topics.cache import TopicCache

_NOTICES_PER_JOB = 50


class PublishNotices(Task, frozen=True):
    """Notices that a status topic was too busy to take."""

    kind = "publishNotices"
    account_id: str
    topic_id: str
    notices: tuple[Notice, ...]


class Notifier:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._routes = CarrierRouteStore(platform).cached()
        self._topics = TopicCache(platform)
        self._publisher = Publisher(platform)
        self._jobs = JobStore(platform)

    def announce(self, notices: Sequence[Notice]) -> None:
        routes = {route_id: self._routes.get(route_id) for route_id in sorted({n.route_id for n in notices})}
        by_topic = defaultdict(list)
        for notice in notices:
            if (route := routes[notice.route_id]) and route.settings.status_topic_id:
                by_topic[route.account_id, route.settings.status_topic_id].append(notice)
        tasks = [PublishNotices(*target, tuple(group)) for target, group in by_topic.items()]
        for task, left in zip(tasks, self._platform.parallel(self._publish, tasks), strict=True):
            # One tenant's busy FIFO topic must not hold up the stream for the others.
            for some in chunks(left, _NOTICES_PER_JOB):
                self._jobs.start(PublishNotices(task.account_id, task.topic_id, tuple(some)))

    def resume(self, task: PublishNotices, job: Job) -> Step:
        left = self._publish(task)
        resume = PublishNotices(task.account_id, task.topic_id, left) if left else None
        return Step(resume, processed=len(task.notices) - len(left), wait_seconds=1)

    def _publish(self, task: PublishNotices) -> tuple[Notice, ...]:
        """Publish in order, and return what the topic was too busy for."""
        for start in range(0, len(task.notices), MAX_MESSAGES):
            topic = self._topics.if_allowed(task.topic_id, task.account_id, "publish")
            if topic is None:
                # The tenant deleted the topic or lost the right to it. The status API still has the truth.
                self._platform.telemetry.log.warning("status topic is gone", topic_id=task.topic_id)
                self._platform.telemetry.count("NoticesDropped", len(task.notices) - start)
                break
            drafts = [_draft(n, topic.fifo) for n in task.notices[start : start + MAX_MESSAGES]]
            try:
                self._publisher.publish(task.account_id, topic, drafts)
            except Throttled:
                return task.notices[start:]
        return ()


def _draft(notice: Notice, fifo: bool) -> Draft:
    return Draft(
        body=msgspec.json.encode(notice).decode(),
        attributes={"state": notice.state, "routeId": notice.route_id},
        group_id=notice.outbound_id if fifo else None,
        deduplication_id=f"{notice.outbound_id}-{notice.version}" if fifo else None,
    )
