"""Accepts messages. It is apart from the rest of the API so that nothing else can slow or stop it."""

from fanlog_service.accounts.authenticator import Authenticator
from fanlog_service.api.publishing import PublishingRoutes
from fanlog_service.invocation import Handler, LambdaHandler
from fanlog_service.platform import Platform
from fanlog_service.web.api import Api


def build(platform: Platform) -> Handler:
    return Api([PublishingRoutes(platform)], platform.telemetry, Authenticator(platform))


handler = LambdaHandler("publish", build)
