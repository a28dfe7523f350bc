"""Accepts messages. It is apart from the rest of the API so that nothing else can slow or stop it."""

from fanlog_service.api.handler import JsonApi
from fanlog_service.api.publishing import PublishingRoutes
from fanlog_service.invocation import Handler, LambdaHandler
from fanlog_service.platform import Platform
from fanlog_service.usecases.publishing import PublishingUseCases


def build(platform: Platform) -> Handler:
    return JsonApi(platform, [PublishingRoutes(PublishingUseCases(platform))])


handler = LambdaHandler("publish", build)
