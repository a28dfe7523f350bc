"""The push function without its AWS calls: unpack, decide, sign and send."""

import asyncio
from functools import cache

from fanlog_service.addresses import AddressGuard
from fanlog_service.aws.batches import failures
from fanlog_service.aws.queues import Received
from fanlog_service.delivery.http import GuardedPoster
from fanlog_service.delivery.pacing import Pacer
from fanlog_service.delivery.rules import Done
from fanlog_service.delivery.sender import SENDING_SECONDS, BatchSender, InFlightDelivery, Limits
from fanlog_service.delivery.webhook import WebhookTransport
from fanlog_service.invocation import LambdaHandler
from fanlog_service.queues.envelope import unpack
from fanlog_service.subscriptions.mapping_plan import requests_at_once
from fanlog_service.subscriptions.store import SubscriptionStore


def build(platform):
    transport = WebhookTransport(platform, GuardedPoster(AddressGuard.of(platform.settings)))
    subscription = cache(SubscriptionStore(platform).get)
    loop = asyncio.new_event_loop()

    def handle(event):
        records, batch = event["Records"], []
        for record in records:
            subscription_id, delivery = unpack(record["body"])
            batch.append(InFlightDelivery(Received.from_event(record), delivery))
        at_once = requests_at_once(subscription(subscription_id))
        limits = Limits(platform.clock.now() + SENDING_SECONDS, at_once, Pacer(platform))
        loop.run_until_complete(
            BatchSender(platform, subscription(subscription_id), transport, limits).deliver(batch)
        )
        return failures(r for r, item in zip(records, batch, strict=True) if item.verdict != Done())

    return handle


handler = LambdaHandler("push", build)
