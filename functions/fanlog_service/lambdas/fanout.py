"""Follows the Messages table's stream."""

from fanlog_service.fanout.dispatcher import Dispatcher
from fanlog_service.fanout.slices import STREAM_FILTER_BYTES
from fanlog_service.invocation import Handler, LambdaHandler
from fanlog_service.platform import Platform
from fanlog_service.sns.signing import FanOutSigner


def build(platform: Platform) -> Handler:
    return Dispatcher(platform, FanOutSigner(platform), STREAM_FILTER_BYTES)


handler = LambdaHandler("fanout", build)
