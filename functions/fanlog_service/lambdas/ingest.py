"""Verifies, admits and acknowledges providers' receipts."""

from fanlog_service.api.handler import JsonApi
from fanlog_service.api.ingest import IngestRoutes
from fanlog_service.invocation import Handler, LambdaHandler
from fanlog_service.platform import Platform
from fanlog_service.usecases.ingest import IngestUseCases


def build(platform: Platform) -> Handler:
    return JsonApi(platform, [IngestRoutes(IngestUseCases(platform))])


handler = LambdaHandler("ingest", build)
