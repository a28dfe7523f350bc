"""Files what SQS itself gave up on. Push files its own, so a message here means that push is failing."""

from fanlog_service.aws.batches import Record, each_record
from fanlog_service.deadletters.filing import Filer
from fanlog_service.invocation import Handler, LambdaHandler
from fanlog_service.platform import Platform
from fanlog_service.queues.envelope import Delivery, unpack
from fanlog_service.subscriptions.store import SubscriptionStore


def build(platform: Platform) -> Handler:
    subscriptions = SubscriptionStore(platform)
    filer = Filer(platform)

    def file(record: Record) -> None:
        subscription_id, envelope = unpack(record["body"])
        subscription = subscriptions.get(subscription_id)
        if subscription and isinstance(envelope, Delivery):
            filer.file_queued(subscription, [envelope], "receiveLimit")
            platform.telemetry.alert("SafetyNetDeadLetters")

    return lambda event: each_record(event, file, platform.telemetry)


handler = LambdaHandler("deadletter", build)
