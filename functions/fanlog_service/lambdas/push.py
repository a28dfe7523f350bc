"""Delivers what is in the subscriptions' queues and the routes' outboxes."""

from fanlog_service.addresses import AddressGuard
from fanlog_service.delivery.batch import BatchHandler
from fanlog_service.delivery.http import GuardedPoster, Poster
from fanlog_service.delivery.pusher import Pusher
from fanlog_service.delivery.sqs import SqsTransport
from fanlog_service.delivery.transport import Transport
from fanlog_service.delivery.webhook import WebhookTransport
from fanlog_service.invocation import Handler, LambdaHandler
from fanlog_service.platform import Platform
from fanlog_service.sms.sender import TextSender
from fanlog_service.sms.transport import SmsTransport
from fanlog_service.sms.worker import OutboxWorker
from fanlog_service.sns.direct import SnsDirectSender
from fanlog_service.sns.transport import ByEnvelope, SnsTransport


def build(platform: Platform, poster: Poster | None = None) -> Handler:
    # Each has connections of its own, since the guard judges an address only on connecting.
    public_poster = poster or GuardedPoster(AddressGuard.of(platform.settings, public_only=True))
    poster = poster or GuardedPoster(AddressGuard.of(platform.settings))
    webhook = WebhookTransport(platform, poster, public_poster)
    sns = SnsTransport(platform, webhook)
    texts = TextSender(platform, poster)
    transports: dict[str, Transport] = {
        "https": ByEnvelope(webhook, sns),
        "http": ByEnvelope(webhook, sns),
        "sqs": ByEnvelope(SqsTransport(platform), sns),
        "sms": SmsTransport(platform, texts),
    }

    async def close() -> None:
        await poster.close()
        await public_poster.close()

    batches = BatchHandler(platform, transports, close)
    return Pusher(
        platform,
        batches,
        OutboxWorker(platform, texts, batches.loop),
        SnsDirectSender(platform, sns, batches.loop),
    )


handler = LambdaHandler("push", build)
