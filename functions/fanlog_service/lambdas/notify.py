"""Follows outbounds: wakes the workers of new texts, publishes changes of state, and counts them."""

from fanlog_service.invocation import Handler, LambdaHandler
from fanlog_service.platform import Platform
from fanlog_service.receipts.streams import NotifyHandler
from fanlog_service.sms.waking import OutboxWaker


def build(platform: Platform) -> Handler:
    return OutboxWaker(platform, NotifyHandler(platform))


handler = LambdaHandler("notify", build)
