"""Verifies, admits and acknowledges providers' receipts."""

from fanlog_service.api.ingest import IngestRoutes
from fanlog_service.invocation import Handler, LambdaHandler
from fanlog_service.platform import Platform
from fanlog_service.web.api import Api


def build(platform: Platform) -> Handler:
    return Api([IngestRoutes(platform)], platform.telemetry)


handler = LambdaHandler("ingest", build)
