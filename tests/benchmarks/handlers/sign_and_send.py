"""The push function without its AWS calls: unpack, decide, sign and send."""

import asyncio
from functools import cache

from fanlog_service.addresses import AddressGuard
from fanlog_service.aws.batches import failures
from fanlog_service.aws.queues import Received
from fanlog_service.delivery.courier import Courier, Parcel
from fanlog_service.delivery.http import GuardedPoster
from fanlog_service.delivery.pusher import SENDING_SECONDS
from fanlog_service.delivery.rules import Done
from fanlog_service.delivery.webhook import WebhookTransport
from fanlog_service.invocation import LambdaHandler
from fanlog_service.queues.envelope import unpack
from fanlog_service.subscriptions.store import SubscriptionStore


def build(platform):
    transport = WebhookTransport(platform, GuardedPoster(AddressGuard.of(platform.settings)))
    subscription = cache(SubscriptionStore(platform).get)
    loop = asyncio.new_event_loop()

    def handle(event):
        records, parcels = event["Records"], []
        for record in records:
            subscription_id, delivery = unpack(record["body"])
            parcels.append(Parcel(Received.from_event(record), delivery))
        deadline = platform.clock.now() + SENDING_SECONDS
        loop.run_until_complete(
            Courier(platform, subscription(subscription_id), transport, deadline).deliver(parcels)
        )
        return failures(r for r, parcel in zip(records, parcels, strict=True) if parcel.verdict != Done())

    return handle


handler = LambdaHandler("push", build)
