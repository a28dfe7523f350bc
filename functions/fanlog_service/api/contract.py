"""Every route of the API, whichever function serves it, and the two that describe the service."""

from functools import cache
from typing import Literal

import msgspec

from fanlog_service.api import openapi
from fanlog_service.api.accounts import AccountRoutes
from fanlog_service.api.carrier_health import CarrierHealthRoutes
from fanlog_service.api.carrier_routes import CarrierRoutes
from fanlog_service.api.catalogue import CatalogueRoutes
from fanlog_service.api.deadletters import DeadLetterRoutes
from fanlog_service.api.deliveries import DeliveryRoutes
from fanlog_service.api.filters import FilterRoutes
from fanlog_service.api.handler import JSON
from fanlog_service.api.handshake import HandshakeRoutes
from fanlog_service.api.ingest import IngestRoutes
from fanlog_service.api.jobs import JobRoutes
from fanlog_service.api.log import LogRoutes, ReplayRoutes
from fanlog_service.api.messages import MessageRoutes
from fanlog_service.api.opt_outs import InboundRoutes, SuppressionRoutes
from fanlog_service.api.outbound import OutboundRoutes
from fanlog_service.api.portal import PortalRoutes
from fanlog_service.api.publishing import PublishingRoutes
from fanlog_service.api.pull import PullRoutes
from fanlog_service.api.resending import ResendRoutes
from fanlog_service.api.route import route
from fanlog_service.api.sms import SmsRoutes
from fanlog_service.api.subscriptions import SubscriptionRoutes
from fanlog_service.api.topics import TopicRoutes
from fanlog_service.platform import Platform
from fanlog_service.web.model import Model
from fanlog_service.web.response import Response


class HealthView(Model):
    status: Literal["ok"]
    region: str


class ServiceRoutes:
    def __init__(self, platform: Platform) -> None:
        self._settings = platform.settings

    @route("GET", "/v1/health", access="public")
    def get_health(self) -> HealthView:
        """Say that the API is up, and which region to sign for."""
        return HealthView("ok", self._settings.region)

    @route("GET", "/v1/openapi.json", access="public")
    def get_openapi(self) -> Response:
        """Get this document."""
        return Response(200, openapi_json(), JSON)


# By their tags in the OpenAPI document.
RESOURCES = {
    "Topic": TopicRoutes,
    "Publishing": PublishingRoutes,
    "Subscription": SubscriptionRoutes,
    "Handshake": HandshakeRoutes,
    "Filter": FilterRoutes,
    "Delivery": DeliveryRoutes,
    "DeadLetter": DeadLetterRoutes,
    "Resend": ResendRoutes,
    "EventType": CatalogueRoutes,
    "Portal": PortalRoutes,
    "Log": LogRoutes,
    "Message": MessageRoutes,
    "Pull": PullRoutes,
    "Replay": ReplayRoutes,
    "Route": CarrierRoutes,
    "RouteHealth": CarrierHealthRoutes,
    "Outbound": OutboundRoutes,
    "Sms": SmsRoutes,
    "Suppression": SuppressionRoutes,
    "Inbound": InboundRoutes,
    "Ingest": IngestRoutes,
    "Job": JobRoutes,
    "Account": AccountRoutes,
    "Service": ServiceRoutes,
}


@cache
def openapi_json() -> str:
    return msgspec.json.encode(openapi.document(RESOURCES)).decode()
