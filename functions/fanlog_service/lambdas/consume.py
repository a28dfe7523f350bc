"""Reads the log and serves pull subscriptions, whose long polls would tie up the control function."""

from fanlog_service.api.handler import JsonApi
from fanlog_service.api.log import LogRoutes
from fanlog_service.api.pull import PullRoutes
from fanlog_service.invocation import Handler, LambdaHandler
from fanlog_service.log.reader import LogReader
from fanlog_service.platform import Platform
from fanlog_service.subscriptions.acknowledged import AcknowledgedOffsets
from fanlog_service.usecases.log import LogUseCases
from fanlog_service.usecases.pull import PullUseCases


def build(platform: Platform) -> Handler:
    reader = LogReader(platform, AcknowledgedOffsets(platform))
    resources = [LogRoutes(LogUseCases(platform, reader)), PullRoutes(PullUseCases(platform, reader))]
    return JsonApi(platform, resources)


handler = LambdaHandler("consume", build)
