"""Speaks Amazon SNS's protocol. Its actions share one URL, so this function both publishes and manages."""

from fanlog_service.invocation import Handler, LambdaHandler
from fanlog_service.platform import Platform
from fanlog_service.sns.handler import SnsApi


def build(platform: Platform) -> Handler:
    return SnsApi(platform)


handler = LambdaHandler("sns", build)
