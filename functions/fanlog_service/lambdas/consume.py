"""Reads the log and serves pull subscriptions, whose long polls would tie up the control function."""

from fanlog_service.accounts.authenticator import Authenticator
from fanlog_service.api.log import LogRoutes
from fanlog_service.api.pull import PullRoutes
from fanlog_service.invocation import Handler, LambdaHandler
from fanlog_service.log.reader import LogReader
from fanlog_service.platform import Platform
from fanlog_service.subscriptions.acknowledged import AcknowledgedOffsets
from fanlog_service.web.api import Api
from fanlog_service.web.resolver import ResolverRouter


def build(platform: Platform) -> Handler:
    reader = LogReader(platform, AcknowledgedOffsets(platform))
    resources = [LogRoutes(platform, reader), PullRoutes(platform, reader)]
    return Api(resources, platform.telemetry, Authenticator(platform), router=ResolverRouter)


handler = LambdaHandler("consume", build)
