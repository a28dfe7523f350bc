"""Runs a slice of each job whose turn has come."""

from fanlog_service.deadletters.redrive import Redrive, Redriver
from fanlog_service.delivery.watch import Watcher
from fanlog_service.fanout.dispatcher import Dispatcher
from fanlog_service.fanout.replay import Replay, Replayer
from fanlog_service.fanout.sequencing import AwaitHistory, SequenceQueue
from fanlog_service.invocation import Handler, LambdaHandler
from fanlog_service.jobs.fanout import FanOut, IndexReferences, MoveOrEraseUnlogged
from fanlog_service.jobs.runner import JobRunner
from fanlog_service.jobs.sweeping import JobWaker, WakeJobs
from fanlog_service.log.reader import LogReader
from fanlog_service.platform import Platform
from fanlog_service.receipts.backfill import Backfill, BackfillOutbounds
from fanlog_service.receipts.deadlines import Deadlines, SweepDeadlines
from fanlog_service.receipts.deferred import CountOutbounds, DeferredFolding, FoldReceipts, ReleaseReceipts
from fanlog_service.receipts.erasure import ApplyRetention, EraseLedger, Eraser, ExpireOutbounds
from fanlog_service.receipts.inbound import InboundRecorder, PublishInbound, RecordOptOut
from fanlog_service.receipts.notifier import AnnounceNotices, Notifier, PublishNotices
from fanlog_service.receipts.quarantine_jobs import QuarantineJobs, RemoveQuarantine, RetryQuarantine
from fanlog_service.sns.signing import FanOutSigner
from fanlog_service.sns.topic_policies import ApplyTopicPolicy, TopicPolicies
from fanlog_service.subscriptions.acknowledged import AcknowledgedOffsets
from fanlog_service.subscriptions.events import PublishEvent
from fanlog_service.subscriptions.health import Watch
from fanlog_service.subscriptions.model import ConfirmByReply, RemoveSubscription
from fanlog_service.topics.model import RemoveTopic
from fanlog_service.usecases.cleanup import Cleanup
from fanlog_service.usecases.event_publisher import EventPublisher
from fanlog_service.usecases.handshake import HandshakeUseCases
from fanlog_service.usecases.purge import Purge, Purger
from fanlog_service.usecases.recovery import Recover, Recovery
from fanlog_service.usecases.unlogged import UnloggedMessages


def build(platform: Platform) -> Handler:
    reader = LogReader(platform, AcknowledgedOffsets(platform))
    cleanup = Cleanup(platform)
    dispatcher = Dispatcher(platform, FanOutSigner(platform))
    eraser = Eraser(platform)
    events = EventPublisher(platform)
    folding = DeferredFolding(platform)
    notifier = Notifier(platform)
    quarantine = QuarantineJobs(platform)
    return JobRunner(
        platform,
        {
            PublishEvent: events.publish,
            PublishInbound: events.publish_inbound,
            RecordOptOut: InboundRecorder(platform).apply_opt_out,
            ApplyTopicPolicy: TopicPolicies(platform).apply,
            ApplyRetention: eraser.apply_retention,
            BackfillOutbounds: Backfill(platform).resume,
            CountOutbounds: folding.count,
            EraseLedger: eraser.erase_ledger,
            ExpireOutbounds: eraser.expire,
            AnnounceNotices: notifier.resume_announcing,
            AwaitHistory: SequenceQueue(platform).await_history,
            ConfirmByReply: HandshakeUseCases(platform, reader).confirm_by_reply,
            FanOut: dispatcher.resume,
            FoldReceipts: folding.fold,
            IndexReferences: dispatcher.index_references,
            PublishNotices: notifier.resume,
            Purge: Purger(platform).purge,
            Recover: Recovery(platform, reader).recover,
            Redrive: Redriver(platform).redrive,
            ReleaseReceipts: folding.release,
            RemoveQuarantine: quarantine.remove,
            RemoveSubscription: cleanup.remove_subscription,
            RemoveTopic: cleanup.remove_topic,
            MoveOrEraseUnlogged: UnloggedMessages(platform).move_or_erase,
            Replay: Replayer(platform).replay,
            RetryQuarantine: quarantine.retry,
            SweepDeadlines: Deadlines(platform).resume,
            WakeJobs: JobWaker(platform).resume,
            Watch: Watcher(platform).watch,
        },
    )


handler = LambdaHandler("jobs", build)
