"""Dead-letters what SQS gave up on. `push` writes its own, so a message here means that it is failing."""

from fanlog_service.aws.batches import Record, each_record
from fanlog_service.deadletters.writer import DeadLetterWriter
from fanlog_service.invocation import Handler, LambdaHandler
from fanlog_service.platform import Platform
from fanlog_service.queues.backlog import queued_ids
from fanlog_service.queues.envelope import Delivery, unpack
from fanlog_service.subscriptions.store import SubscriptionStore


def build(platform: Platform) -> Handler:
    subscriptions = SubscriptionStore(platform)
    dead_letters = DeadLetterWriter(platform)

    def write(record: Record) -> None:
        subscription_id, envelope = unpack(record["body"])
        subscription = subscriptions.get(subscription_id)
        if subscription and isinstance(envelope, Delivery):
            dead_letters.write_queued(subscription, [envelope], "receiveLimit")
            platform.telemetry.alert("SafetyNetDeadLetters")

    return lambda event: each_record(event, write, platform.telemetry, queued_ids)


handler = LambdaHandler("deadletter", build)
