"""Publishes changes of state to routes' status topics. What becomes of them there never touches a state."""

from collections import defaultdict
from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from fanlog_service.aws.batches import report_failure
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
    """Notices that a status topic was too busy to take, or failed to."""

    kind = "publishNotices"
    account_id: str
    topic_id: str
    notices: tuple[Notice, ...]


class AnnounceNotices(Task, frozen=True):
    """Notices of a route that could not be read, so that their topic is not yet known."""

    kind = "announceNotices"
    route_id: str
    notices: tuple[Notice, ...]


class Notifier:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._routes = CarrierRouteStore(platform).cached()
        self._topics = TopicCache(platform)
        self._publisher = Publisher(platform)
        self._jobs = JobStore(platform)

    def announce(self, notices: Sequence[Notice]) -> list[Notice]:
        """Publish notices, or else leave them to jobs. Returns those for which neither could be done."""
        targets: dict[str, tuple[str, str] | None] = {}
        unfinished: list[PublishNotices | AnnounceNotices] = []

        def find_target(route_id: str) -> None:
            try:
                targets[route_id] = self._target(route_id)
            except Exception:
                report_failure(self._platform.telemetry, "notices left to a job", route_id=route_id)
                unfinished.append(
                    AnnounceNotices(route_id, tuple(n for n in notices if n.route_id == route_id))
                )

        self._platform.parallel(find_target, sorted({notice.route_id for notice in notices}))
        by_topic = defaultdict(list)
        for notice in notices:
            if target := targets.get(notice.route_id):
                by_topic[target].append(notice)
        tasks = [PublishNotices(*target, tuple(group)) for target, group in by_topic.items()]
        unfinished += self._platform.parallel(self._try_publishing, tasks)
        return [notice for task in unfinished for notice in self._defer(task)]

    def resume(self, task: PublishNotices, job: Job) -> Step:
        """One publish call a slice, so that a failure repeats none that went before."""
        now, later = task.notices[:MAX_MESSAGES], task.notices[MAX_MESSAGES:]
        try:
            self._publish(task, now)
        except Throttled:
            return Step(task, wait_seconds=1)
        return Step(replace(task, notices=later) if later else None, processed=len(now))

    def resume_announcing(self, task: AnnounceNotices, job: Job) -> Step:
        if target := self._target(task.route_id):
            self._jobs.start(PublishNotices(*target, task.notices), job_id=f"{job.id}_notices")
        return Step()

    def _target(self, route_id: str) -> tuple[str, str] | None:
        """The account that publishes a route's notices, and their topic."""
        route = self._routes.get(route_id)
        if route and route.settings.status_topic_id:
            return route.account_id, route.settings.status_topic_id
        return None

    def _try_publishing(self, task: PublishNotices) -> PublishNotices:
        """Publish in order, and return what is left."""
        left = task.notices
        try:
            while left:
                self._publish(task, left[:MAX_MESSAGES])
                left = left[MAX_MESSAGES:]
        except Throttled:
            # A busy FIFO topic is its tenant's affair, and no fault for the operator.
            pass
        except Exception:
            report_failure(self._platform.telemetry, "notices left to a job", topic_id=task.topic_id)
        return replace(task, notices=left)

    def _defer(self, task: PublishNotices | AnnounceNotices) -> Sequence[Notice]:
        """Returns the notices that no job has."""
        for start in range(0, len(task.notices), _NOTICES_PER_JOB):
            try:
                self._jobs.start(replace(task, notices=task.notices[start : start + _NOTICES_PER_JOB]))
            except Exception:
                outbound_ids = [notice.outbound_id for notice in task.notices[start:]]
                report_failure(self._platform.telemetry, "notices not published", outbound_ids=outbound_ids)
                return task.notices[start:]
        return ()

    def _publish(self, task: PublishNotices, notices: Sequence[Notice]) -> None:
        if topic := self._topics.if_allowed(task.topic_id, task.account_id, "publish"):
            self._publisher.publish(task.account_id, topic, [_draft(n, topic.fifo) for n in notices])
        else:
            # The tenant deleted the topic or lost the right to it. The status API still has the truth.
            self._platform.telemetry.log.warning("status topic is gone", topic_id=task.topic_id)
            self._platform.telemetry.count("NoticesDropped", len(notices))


def _draft(notice: Notice, fifo: bool) -> Draft:
    return Draft(
        body=msgspec.json.encode(notice).decode(),
        attributes={"state": notice.state, "routeId": notice.route_id},
        group_id=notice.outbound_id if fifo else None,
        deduplication_id=f"{notice.outbound_id}-{notice.version}" if fifo else None,
    )
