"""Runs a slice of each job whose turn has come."""

from fanlog_service.deadletters.redrive import Redrive, Redriver
from fanlog_service.delivery.watch import Watcher
from fanlog_service.fanout.dispatcher import Dispatcher
from fanlog_service.fanout.replay import Replay, Replayer
from fanlog_service.fanout.sequencing import AwaitHistory, SequenceQueue
from fanlog_service.invocation import Handler, LambdaHandler
from fanlog_service.jobs.fanout import FanOut
from fanlog_service.jobs.runner import JobRunner
from fanlog_service.platform import Platform
from fanlog_service.receipts.deadlines import Deadlines, SweepDeadlines
from fanlog_service.receipts.notifier import Notifier, PublishNotices
from fanlog_service.receipts.quarantine_jobs import QuarantineJobs, RemoveQuarantine, RetryQuarantine
from fanlog_service.subscriptions.events import PublishEvent
from fanlog_service.subscriptions.health import Watch
from fanlog_service.subscriptions.model import RemoveSubscription
from fanlog_service.topics.model import RemoveTopic
from fanlog_service.usecases.cleanup import Cleanup
from fanlog_service.usecases.event_publisher import EventPublisher


def build(platform: Platform) -> Handler:
    cleanup = Cleanup(platform)
    quarantine = QuarantineJobs(platform)
    return JobRunner(
        platform,
        {
            PublishEvent: EventPublisher(platform).publish,
            AwaitHistory: SequenceQueue(platform).await_history,
            FanOut: Dispatcher(platform).resume,
            PublishNotices: Notifier(platform).resume,
            Redrive: Redriver(platform).redrive,
            RemoveQuarantine: quarantine.remove,
            RemoveSubscription: cleanup.remove_subscription,
            RemoveTopic: cleanup.remove_topic,
            Replay: Replayer(platform).replay,
            RetryQuarantine: quarantine.retry,
            SweepDeadlines: Deadlines(platform).resume,
            Watch: Watcher(platform).watch,
        },
    )


handler = LambdaHandler("jobs", build)
